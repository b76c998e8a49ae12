#pragma once

#include <string>
#include <vector>

#include "model/settings.hpp"

namespace xferlab {

/// One record, quoted as RFC 4180 says. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string csv_line(const std::vector<Value>& cells);

}  // namespace xferlab
