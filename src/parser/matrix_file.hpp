#pragma once

#include "model/settings.hpp"
#include "parser/documents/sheet.hpp"

namespace xferlab::parser {

/// A square of sizes with or without labels, or a list of from, to and bytes. Labels place the rows and the columns.
SizeMatrix read_matrix_file(const Source& source);

/// Rows with no labels, in the order of their ranks.
SizeMatrix read_matrix_rows(const std::vector<Cells>& rows, const SourceLocation& where);

}  // namespace xferlab::parser
