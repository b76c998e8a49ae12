#pragma once

#include "measure/tuner.hpp"
#include "model/tuned_copy.hpp"

namespace xferlab::measure {

/// Nothing unless the one case of that size is only unordered copies of one length, from one place to one other.
std::optional<TunedCopy> as_tuned_copy(const planner::PlannedCase& planned, const TunedSize& tuned);

}  // namespace xferlab::measure
