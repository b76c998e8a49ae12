#pragma once

#include "model/settings.hpp"
#include "parser/sheet.hpp"

namespace xferlab {

/// A square of sizes with or without labels, or a list of from, to and bytes. Labels place the rows and the columns.
SizeMatrix read_matrix_file(const Source& source);

/// Rows in the order of their ranks. Bare numbers count `unit` bytes each.
std::vector<std::vector<Bytes>> read_square(const std::vector<Cells>& rows, const std::string& unit,
                                            const SourceLocation& where);

}  // namespace xferlab
