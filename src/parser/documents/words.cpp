#include "parser/documents/words.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace xferlab::parser {

std::vector<std::string> lower_words(std::string_view text) {
  std::vector<std::string> words(1);
  for (const char c : lower_case(text)) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || byte >= 0x80 || c == '%') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool is_among(std::string_view word, std::string_view words) {
  return !word.empty() && std::ranges::count(split(words, ' '), word) != 0;
}

}  // namespace xferlab::parser
