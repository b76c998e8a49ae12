#include "parser/size_matrix.hpp"

#include "parser/documents/source.hpp"
#include "parser/documents/values.hpp"
#include "parser/matrix_file.hpp"
#include "parser/setting_values.hpp"

namespace xferlab::parser {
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

Node write_size_matrix(const std::shared_ptr<const SizeMatrix>& matrix) {
  if (!matrix || matrix->file) return Node::scalar(matrix ? matrix->file->name : "none");
  Node rows = Node::list();
  for (const auto& row : matrix->rows) {
    Node& cells = rows.items.emplace_back(Node::list());
    for (const Bytes bytes : row) cells.items.push_back(Node::scalar(format_size(bytes)));
  }
  return rows;
}

std::string show_matrix(const std::shared_ptr<const SizeMatrix>& matrix) {
  return matrix && matrix->file ? matrix->file->name : flow_text(write_size_matrix(matrix));
}

}  // namespace xferlab::parser
