#pragma once

#include "model/node.hpp"
#include "parser/source.hpp"

namespace xferlab {

using Cells = std::vector<Node>;

/// The rows of a file of separated values, without comments, rules, empty rows and empty columns at the left.
std::vector<Cells> read_sheet(const Source& source);

/// Nothing, a dash or NaN.
bool is_blank_cell(const Node& cell);
bool is_number_cell(const Node& cell);
/// Any other text, in any script.
bool is_label_cell(const Node& cell);

}  // namespace xferlab
