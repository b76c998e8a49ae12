#include "parser/size_matrix.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "parser/source.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

using Rows = std::vector<std::vector<Node>>;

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

std::vector<Node> cells_of(std::string_view line, SourceLocation where) {
  const char separator = separator_of(line);
  std::vector<Node> cells{Node::scalar("", where)};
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

bool is_label(const Node& cell) {
  return !cell.text.empty() && std::isalpha(static_cast<unsigned char>(cell.text.front())) != 0;
}
bool is_blank(const Node& cell) { return cell.text.empty(); }

/// Without comments, empty lines, and the names of the ranks along the top and the side.
Rows rows_of_file(const Source& source) {
  Rows rows;
  int number = 0;
  for (const auto line : split(source->text, '\n')) {
    auto cells = cells_of(line, {source, ++number, 1});
    if (trim(line).starts_with('#') || std::ranges::all_of(cells, is_blank)) continue;
    const auto is_text = [](const Node& cell) { return is_label(cell) || is_blank(cell); };
    if (rows.empty() && std::ranges::all_of(cells, is_text)) continue;
    if (is_label(cells.front())) cells.erase(cells.begin());
    if (cells.empty()) throw InputError({source, number, 1}, "expected a row of sizes");
    rows.push_back(std::move(cells));
  }
  for (auto& cells : rows) {
    while (cells.size() > rows.size() && is_blank(cells.back())) cells.pop_back();
  }
  return rows;
}

Rows rows_in_place(const Node& node) {
  Rows rows;
  for (const auto& row : node.items) {
    if (!row.is_list() || row.items.empty())
      throw InputError(row.where, "expected a row of sizes, as in [[0, 1MiB], [4KiB, 0]]");
    rows.push_back(row.items);
  }
  return rows;
}

}  // namespace

std::shared_ptr<const SizeMatrix> read_size_matrix(const Node& node) {
  SizeMatrix matrix;
  if (!node.is_list()) {
    if (folded(read_text(node, "rows of sizes, or a CSV file")) == "none") return nullptr;
    matrix.file = read_named_file(node.text, node.where);
  }
  const Rows rows = matrix.file ? rows_of_file(matrix.file) : rows_in_place(node);
  if (rows.size() < 2 || rows.size() > limits::kRanks) {
    throw InputError(node.where, fmt::format("the matrix has {}; it needs 2, and the limit is {}",
                                             counted(rows.size(), "row"), limits::kRanks));
  }
  for (const auto& cells : rows) {
    if (cells.size() != rows.size()) {
      throw InputError(cells.front().where, fmt::format("this row has {}, and the matrix has {} rows",
                                                        counted(cells.size(), "size"), rows.size()));
    }
    auto& row = matrix.rows.emplace_back();
    for (const auto& cell : cells) {
      const bool skipped = row.size() + 1 == matrix.rows.size() && (is_blank(cell) || cell.text == "-");
      row.push_back(skipped ? 0 : read_bytes(cell));
    }
  }
  return std::make_shared<const SizeMatrix>(std::move(matrix));
}

std::string to_string(const std::shared_ptr<const SizeMatrix>& matrix) {
  if (!matrix) return "none";
  if (matrix->file) return matrix->file->name;
  std::vector<std::string> rows;
  for (const auto& row : matrix->rows) {
    std::vector<std::string> cells(row.size());
    std::ranges::transform(row, cells.begin(), format_size);
    rows.push_back(fmt::format("[{}]", fmt::join(cells, ", ")));
  }
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

}  // namespace xferlab
