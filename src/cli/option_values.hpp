#pragma once

#include <string>

#include "base/units.hpp"

namespace xferlab::cli {

/// "3%" or "0.03"; `usual` if it is empty.
double read_threshold(const std::string& text, double usual);
Micros read_time(const std::string& option, const std::string& text);

}  // namespace xferlab::cli
