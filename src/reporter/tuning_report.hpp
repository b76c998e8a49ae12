#pragma once

#include <string>

#include "measure/tuner.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

/// YAML is the tuned description. JSON and CSV list the winner of each size.
std::string format_tuning(const measure::Tuning& tuning, Format format);
/// The tuned description as JSON, which has no comments, so its `summary` says what those of YAML do.
std::string tuned_description_json(const measure::Tuning& tuning);

}  // namespace xferlab::reporter
