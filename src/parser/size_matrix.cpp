#include "parser/size_matrix.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"
#include "parser/matrix_file.hpp"

namespace xferlab {
namespace {

std::vector<Cells> rows_in_place(const Node& node) {
  std::vector<Cells> rows;
  for (const auto& row : node.items) {
    if (!row.is_list() || row.items.empty())
      throw InputError(row.where, "expected a row of sizes, as in [[0, 1MiB], [4KiB, 0]]");
    rows.push_back(row.items);
  }
  return rows;
}

}  // namespace

std::shared_ptr<const SizeMatrix> read_size_matrix(const Node& node) {
  if (node.is_list()) return std::make_shared<const SizeMatrix>(read_matrix_rows(rows_in_place(node), node.where));
  if (folded(read_text(node, "rows of sizes, or a CSV file")) == "none") return nullptr;
  const Source file = read_named_file(node.text, node.where);
  SizeMatrix matrix = read_matrix_file(file);
  matrix.file = file;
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
