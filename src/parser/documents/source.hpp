#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/node.hpp"
#include "parser/documents/input_file.hpp"

namespace xferlab::parser {

using Source = std::shared_ptr<const SourceText>;

/// Takes text as editors save it (a byte-order mark, UTF-16, CRLF) and gives UTF-8 with plain line feeds.
Source make_source(std::string name, std::string_view bytes);
/// The value of an option or an argument, which errors call `name`.
Node given_value(std::string name, const std::string& text);
/// The same for a variable of the environment. An empty one counts as unset.
std::optional<Node> variable(std::string_view name);

Source read_source(InputFile& file);
Source read_source(const std::filesystem::path& path);
/// A file that is named at `where` is relative to the text that names it.
std::filesystem::path named_path(const std::filesystem::path& name, const SourceLocation& where);
Source read_named_file(const std::string& name, const SourceLocation& where);

/// Turns offsets into lines and columns. Asking in rising order costs one pass in all.
class Locator {
 public:
  explicit Locator(Source source) : source_(std::move(source)) {}
  SourceLocation at(std::size_t offset);

 private:
  Source source_;
  std::size_t offset_ = 0;
  int line_ = 1;
  int column_ = 1;
};

}  // namespace xferlab::parser
