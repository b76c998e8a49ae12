#pragma once

#include <string>

#include "reporter/formats.hpp"
#include "runner/tuner.hpp"

namespace xferlab {

/// YAML is the tuned description. JSON and CSV list the winner of each size.
std::string format_tuning(const Tuning& tuning, Format format);

}  // namespace xferlab
