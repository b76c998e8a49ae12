#pragma once

#include <string>

#include "analysis/comparison.hpp"
#include "reporter/formats.hpp"

namespace xferlab {

std::string format_comparison(const Comparison& comparison, Format format);

/// "12 rows, 11 same, 1 worse"
std::string verdict_tally(const Comparison& comparison);

}  // namespace xferlab
