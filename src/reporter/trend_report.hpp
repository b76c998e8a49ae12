#pragma once

#include "analysis/trend.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

std::string format_trend(const analysis::Trend& trend, Format format);

}  // namespace xferlab::reporter
