#include "parser/sheet.hpp"

#include <algorithm>
#include "model/text.hpp"

namespace xferlab {
namespace {

/// The first of these that the line has outside quotes, so that "1,5M;2M" is two cells, and the first is refused.
char separator_of(std::string_view line) {
  std::string bare;
  bool quoted = false;
  for (const char c : line) {
    quoted = quoted != (c == '"');
    if (!quoted) bare += c;
  }
  for (const char separator : {'\t', ';', '|', ','}) {
    if (bare.find(separator) != std::string::npos) return separator;
  }
  return ' ';
}

Cells cells_of(std::string_view line, SourceLocation where) {
  const char separator = separator_of(line);
  Cells cells{Node::scalar("", where)};
  bool quoted = false;
  for (const char c : line) {
    ++where.column;
    if (c == '"') {
      quoted = !quoted;
    } else if (c != separator || quoted) {
      cells.back().text += c;
    } else {
      cells.push_back(Node::scalar("", where));
    }
  }
  for (auto& cell : cells) cell.text = trim(cell.text);
  if (separator == ' ') std::erase_if(cells, [](const Node& cell) { return cell.text.empty(); });
  return cells;
}

}  // namespace

bool is_blank_cell(const Node& cell) {
  return cell.text.find_first_not_of("-:") == std::string::npos || folded(cell.text) == "nan";
}

bool is_number_cell(const Node& cell) {
  const std::size_t digit = cell.text.find_first_of("0123456789");
  return digit != std::string::npos && digit == cell.text.find_first_not_of("+-.");
}

bool is_label_cell(const Node& cell) { return !is_blank_cell(cell) && !is_number_cell(cell); }

std::vector<Cells> read_sheet(const Source& source) {
  std::vector<Cells> rows;
  int number = 0;
  std::size_t margin = std::string::npos;
  for (const auto line : split(source->text, '\n')) {
    Cells cells = cells_of(line, {source, ++number, 1});
    if (trim(line).starts_with('#') || std::ranges::all_of(cells, is_blank_cell)) continue;
    const auto first = std::ranges::find_if(cells, [](const Node& cell) { return !cell.text.empty(); });
    margin = std::min(margin, static_cast<std::size_t>(first - cells.begin()));
    rows.push_back(std::move(cells));
  }
  for (Cells& cells : rows) cells.erase(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(margin));
  return rows;
}

}  // namespace xferlab
