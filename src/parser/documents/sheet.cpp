#include "parser/documents/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include "base/text.hpp"
#include "model/limits.hpp"
#include "parser/documents/pasted_text.hpp"

namespace xferlab::parser {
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

/// A spreadsheet's errors, such as #N/A and #REF!, are cells.
bool is_comment_line(std::string_view line) {
  const std::string_view word = trim(line).substr(0, trim(line).find_first_of(" \t;|,"));
  return word.starts_with('#') && word != "#N/A" && !word.ends_with('!') && !word.ends_with('?');
}

Cells cells_of(std::string_view line, char separator, SourceLocation where) {
  Cells cells{Node::scalar("", where)};
  bool quoted = false;
  for (const char c : line) {
    ++where.column;
    if (c == '"') {
      quoted = !quoted;
    } else if (c != separator || quoted) {
      cells.back().text += c;
    } else if (separator == ' ' && cells.back().text.empty()) {
      cells.back().where = where;
    } else {
      cells.push_back(Node::scalar("", where));
    }
  }
  for (auto& cell : cells) cell.text = trim(cell.text);
  if (separator == ' ') std::erase_if(cells, [](const Node& cell) { return cell.text.empty(); });
  return cells;
}

[[noreturn]] void reject_too_many_cells(const SourceLocation& where) {
  throw InputError(where, fmt::format("the table is over the limit of {} cells", limits::kSheetCells));
}

/// Before any is made, since a cell takes a hundred times the memory of its text.
void require_few_cells(const Source& source, std::span<const std::string_view> lines, char common) {
  std::size_t cells = 0;
  int number = 0;
  for (const auto line : lines) {
    const char separator = common == ' ' ? separator_of(line) : common;
    cells += separator == ' ' ? words_of(line, limits::kSheetCells + 1).size()
                              : 1 + static_cast<std::size_t>(std::ranges::count(line, separator));
    ++number;
    if (cells > limits::kSheetCells) reject_too_many_cells({source, number, 1});
  }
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

std::size_t filled(const Cells& row) {
  return static_cast<std::size_t>(row.rend() - std::find_if_not(row.rbegin(), row.rend(), is_blank_cell));
}

Cells column_of(std::span<const Cells> rows, std::size_t column) {
  Cells cells;
  for (const Cells& row : rows) cells.push_back(column < row.size() ? row[column] : Node::scalar("", row.back().where));
  return cells;
}

std::optional<Node> take_common_bracket(Cells& cells) {
  const std::size_t open = cells.empty() ? std::string::npos : cells.front().text.find_first_of("([");
  if (open == std::string::npos) return std::nullopt;
  Node bracket = Node::scalar(cells.front().text.substr(open), cells.front().where);
  if (!std::ranges::all_of(cells, [&](const Node& cell) { return cell.text.ends_with(bracket.text); }))
    return std::nullopt;
  for (Node& cell : cells) cell.text = std::string(trim(cell.text.substr(0, cell.text.size() - bracket.text.size())));
  return bracket;
}

Sheet read_sheet(const Source& source) {
  Sheet sheet;
  auto& rows = sheet.rows;
  if (std::cmp_greater(std::ranges::count(source->text, '\n'), limits::kSheetCells)) reject_too_many_cells({source});
  const auto lines = split(source->text, '\n');
  // The last row gives the separator, so that a title is not cut at its spaces or commas.
  const auto last = std::find_if(lines.rbegin(), lines.rend(),
                                 [](auto line) { return !trim(line).empty() && !is_comment_line(line); });
  const char common = last == lines.rend() ? ' ' : separator_of(*last);
  require_few_cells(source, lines, common);
  int number = 0;
  std::size_t margin = std::string::npos;
  for (const auto line : lines) {
    const SourceLocation where{source, ++number, 1};
    if (is_comment_line(line)) {
      sheet.comments.push_back(Node::scalar(std::string(trim(line)), where));
      continue;
    }
    Cells cells = cells_of(line, common == ' ' ? separator_of(line) : common, where);
    if (std::ranges::all_of(cells, is_blank_cell)) continue;
    const auto first = std::ranges::find_if(cells, [](const Node& cell) { return !cell.text.empty(); });
    margin = std::min(margin, static_cast<std::size_t>(first - cells.begin()));
    rows.push_back(std::move(cells));
  }
  for (Cells& cells : rows) cells.erase(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(margin));
  return sheet;
}

}  // namespace xferlab::parser
