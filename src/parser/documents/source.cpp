#include "parser/documents/source.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <cerrno>
#include <system_error>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "model/limits.hpp"
#include "parser/documents/file_kinds.hpp"

namespace xferlab::parser {
namespace {

/// Without a mark, UTF-16 shows in the zero half of a first character that is ASCII.
const char* utf16_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

std::string to_utf8(const std::string& name, std::string bytes, const char* encoding) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
  }
  if (in_left != 0) throw InputError(fmt::format("{} is not text: it is neither UTF-8 nor UTF-16", name));
  text.resize(text.size() - out_left);
  return text;
}

std::string with_line_feeds(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      result += text[i];
    } else if (!text.substr(i).starts_with("\r\n")) {
      result += '\n';
    }
  }
  return result;
}

void require_utf8(const Source& source) {
  const std::string_view text = source->text;
  for (std::size_t i = 0; i < text.size();) {
    const std::size_t length = utf8_length(text.substr(i));
    if (length == 0 || text[i] == '\0') {
      throw InputError(Locator(source).at(i), "this byte is not text; save the file as UTF-8");
    }
    i += length;
  }
}

}  // namespace

Source make_source(std::string name, std::string_view bytes) {
  if (bytes.starts_with("\x1F\x8B")) throw InputError(name + " is compressed; unpack it first");
  std::string converted;
  if (const char* encoding = utf16_encoding(bytes)) {
    converted = to_utf8(name, std::string(bytes), encoding);
    bytes = converted;
  }
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  while (bytes.starts_with(kMark)) bytes.remove_prefix(kMark.size());
  auto source = std::make_shared<const SourceText>(SourceText{std::move(name), with_line_feeds(bytes)});
  require_utf8(source);
  return source;
}

Node given_value(std::string name, const std::string& text) {
  return Node::scalar(text, {make_source(std::move(name), text), 1, 1});
}

std::optional<Node> variable(std::string_view name) {
  const std::string value(trim(environment_variable(std::string(name)).value_or("")));
  return value.empty() ? std::nullopt : std::optional(given_value(std::string(name), value));
}

Source read_source(InputFile& file) {
  using enum FileRole;
  const std::string head(file.head().substr(0, 64 * kKiB));
  return read_expecting({description, results, machine, log, named}, file.name(), head, [&] {
    if (file.is_compressed()) throw InputError(file.name() + " is compressed; unpack it first");
    // Whatever a run has saved must open again.
    const bool is_results = head.starts_with("{\n  \"format\": ");
    return make_source(file.name(), file.rest(is_results ? limits::kResultsBytes : limits::kFileBytes));
  });
}

Source read_source(const std::filesystem::path& path) {
  InputFile file(path);
  return read_source(file);
}

std::filesystem::path named_path(const std::filesystem::path& name, const SourceLocation& where) {
  return std::filesystem::path(where.source ? where.source->name : "").parent_path() / name;
}

Source read_named_file(const std::string& name, const SourceLocation& where) {
  const auto path = named_path(name, where);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    throw InputError(where, "there is no file " + path.string());
  return read_source(path);
}

SourceLocation Locator::at(std::size_t offset) {
  if (offset < offset_) *this = Locator(source_);
  for (; offset_ < offset && offset_ < source_->text.size(); ++offset_) {
    const bool line_ends = source_->text[offset_] == '\n';
    line_ += line_ends ? 1 : 0;
    column_ = line_ends ? 1 : column_ + 1;
  }
  return {source_, line_, column_};
}

}  // namespace xferlab::parser
