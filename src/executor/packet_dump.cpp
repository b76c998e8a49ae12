#include "executor/packet_dump.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::executor::sdma {
namespace {

struct DumpWords {
  Words words;
  std::vector<std::size_t> offsets;  // in the text
};

DumpWords read_words(const parser::Source& source) {
  constexpr std::string_view kSeparators = " \t\n,;[]\"";
  const std::string_view text = source->text;
  DumpWords dump;
  for (std::size_t at = text.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const bool comment = text[at] == '#';
    const std::size_t end = comment ? text.find('\n', at) : text.find_first_of(kSeparators, at);
    if (!comment) {
      const std::string_view token = text.substr(at, end - at);
      const auto value = to_unsigned(token.starts_with("0x") || token.starts_with("0X") ? token.substr(2) : token, 16);
      if (!value || *value > ~Word{0}) {
        throw InputError(parser::Locator(source).at(at),
                         fmt::format("'{}' is not a 32-bit hexadecimal word", token.substr(0, 40)));
      }
      dump.words.push_back(static_cast<Word>(*value));
      dump.offsets.push_back(at);
    }
    at = text.find_first_not_of(kSeparators, end);
  }
  if (dump.words.empty()) throw InputError({source}, "there are no words to decode");
  return dump;
}

}  // namespace

Dump decode_dump(const parser::Source& source, Dialect dialect) {
  const auto [words, offsets] = read_words(source);
  Dump dump;
  for (std::size_t at = 0; at < words.size();) {
    try {
      Decoded decoded = decode(std::span(words).subspan(at), dialect);
      Nop* run = dump.packets.empty() ? nullptr : std::get_if<Nop>(&dump.packets.back().packet);
      if (const auto* nop = std::get_if<Nop>(&decoded.packet); nop != nullptr && run != nullptr) {
        run->words += nop->words;
      } else {
        dump.packets.push_back({at, std::move(decoded.packet)});
      }
      at += decoded.words;
    } catch (const DecodeError& error) {
      dump.error.emplace(parser::Locator(source).at(offsets[at]), fmt::format("at word {}: {}", at, error.what()));
      break;
    }
  }
  return dump;
}

}  // namespace xferlab::executor::sdma
