#pragma once

#include "analysis/trend.hpp"
#include "reporter/formats.hpp"

namespace xferlab {

std::string format_trend(const Trend& trend, Format format);

}  // namespace xferlab
