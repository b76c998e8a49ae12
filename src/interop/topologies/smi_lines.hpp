#pragma once

#include <string>
#include <vector>

#include "parser/documents/source.hpp"

namespace xferlab::interop {

/// A line that a vendor's management tool printed.
struct SmiLine {
  SourceLocation where;
  std::vector<std::string> words;

  /// `word` is in lower case.
  [[nodiscard]] bool has(std::size_t i, std::string_view word) const;
  /// In lower case, with nothing between its words.
  [[nodiscard]] std::string squeezed() const;
};

/// Those that have words, without what a terminal, a quoting mail or a Markdown table adds.
std::vector<SmiLine> smi_lines(const parser::Source& source);

[[noreturn]] void refuse_missing_row(const SourceLocation& where, std::string_view name);

}  // namespace xferlab::interop
