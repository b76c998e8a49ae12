#pragma once

#include "measure/tuner.hpp"
#include "model/tuned_copy.hpp"

namespace xferlab::measure {

/// Whether it is only unordered copies of one length, from one place to one other.
bool is_plain_copy(const planner::PlannedCase& planned);
/// Nothing unless that size has one case, which is a plain copy.
std::optional<TunedCopy> as_tuned_copy(const planner::PlannedCase& planned, const TunedSize& tuned);

}  // namespace xferlab::measure
