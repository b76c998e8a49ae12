#pragma once

// Cases beside the rows of an nccl-tests log, which names no places and was timed by another clock.

#include "analysis/change.hpp"
#include "analysis/pairing.hpp"

namespace xferlab::analysis {

/// What the clocks may differ by. The log's is of calls in a row, which hide one another's launch, while a run here
/// includes the calls for all of a node's GPUs, and the wait for their signals.
inline constexpr double kOtherClockUs = 100;
/// A log says nothing of its noise, so drift is assumed twice, as for results of one round.
inline constexpr double kOneObservation = (1 + kAssumedDrift) * (1 + kAssumedDrift);

/// Each case with the row of the same collective, count of ranks and size, if there is one: `a` indexes the log, and
/// `b` the cases. Several cases may have one row. Rows that no case has come last.
std::vector<Pair> pair_with_log(std::span<const CaseInfo* const> log, std::span<const CaseInfo* const> cases);

/// The rows of two logs. One that does not say how many nodes ran is a partner for any number.
/// The times in place follow, where both logs have them beside the others.
std::vector<Pair> pair_logs(std::span<const CaseInfo* const> a, std::span<const CaseInfo* const> b);

/// Widens the intervals for both of those. Only a change that is still clear keeps its verdict, and
/// only if the case and the row did the same work.
void allow_for_log(const CaseInfo& row, const CaseInfo& own, double threshold, Change& change);

}  // namespace xferlab::analysis
