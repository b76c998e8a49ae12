#pragma once

#include <string>
#include <vector>

#include "model/settings.hpp"

namespace xferlab::reporter {

/// Records with the same fields, under a header. Cells are quoted as RFC 4180 says. Text that a spreadsheet would run
/// as a formula gets a leading apostrophe.
std::string csv_table(const std::vector<std::vector<Field>>& records);

}  // namespace xferlab::reporter
