#include "interop/topologies/smi_lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>

#include "base/text.hpp"
#include "parser/documents/pasted_text.hpp"

namespace xferlab::interop {

bool SmiLine::has(std::size_t i, std::string_view word) const {
  return i < words.size() && lower_case(words[i]) == word;
}

std::string SmiLine::squeezed() const { return lower_case(fmt::format("{}", fmt::join(words, ""))); }

std::vector<SmiLine> smi_lines(const parser::Source& source) {
  std::vector<SmiLine> lines;
  int number = 0;
  for (const auto text : split(source->text, '\n')) {
    ++number;
    std::string plain = parser::plain_line(text);
    std::ranges::replace_if(plain, [](char c) { return std::string_view("|>;\"`").find(c) != std::string::npos; }, ' ');
    if (plain.find_first_not_of(" \t-:") == std::string::npos) continue;
    const auto words = parser::words_of(plain);
    lines.push_back({{source, number, 1}, {words.begin(), words.end()}});
  }
  return lines;
}

void refuse_missing_row(const SourceLocation& where, std::string_view name) {
  throw InputError(where,
                   fmt::format("expected the row of {}; is the matrix cut short, or are its lines wrapped?", name));
}

}  // namespace xferlab::interop
