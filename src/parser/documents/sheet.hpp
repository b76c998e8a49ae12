#pragma once

#include <optional>
#include <span>

#include "base/node.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::parser {

using Cells = std::vector<Node>;

/// A file of separated values.
struct Sheet {
  std::vector<Cells> rows;  // without rules, empty rows and empty columns at the left
  Cells comments;
};

Sheet read_sheet(const Source& source);

/// Nothing, a dash or NaN.
bool is_blank_cell(const Node& cell);
/// Starts with a number, as a size does.
bool is_number_cell(const Node& cell);
/// Any other text, in any script.
bool is_label_cell(const Node& cell);

/// The length of a row without the blank cells at its end.
std::size_t filled(const Cells& row);
/// With a blank cell for each row that is too short.
Cells column_of(std::span<const Cells> rows, std::size_t column);
/// Cuts off a bracket that every cell ends in, as in "gpu0 (MiB)".
std::optional<Node> take_common_bracket(Cells& cells);

}  // namespace xferlab::parser
