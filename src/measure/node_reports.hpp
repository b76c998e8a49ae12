#pragma once

#include "measure/rounds/round.hpp"
#include "model/results.hpp"

namespace xferlab::measure {

/// Ends a round of a cluster. On the leader it returns only once every node has found its data right; what they saw
/// is added to `outcome`, and all their transfers' times are given.
std::vector<TransferTime> pool_round(executor::Team& team, RoundOutcome& outcome, const std::vector<TransferTime>& own,
                                     Micros time_limit);

}  // namespace xferlab::measure
