#pragma once

#include "analysis/fleet.hpp"

namespace xferlab::analysis {

struct Ranking {
  std::vector<Standing> standings;  // worst first
  std::vector<Finding> splits;      // cases on which most nodes may be slow
};

/// The members' cases do not have their nodes yet. If `cut_short`, a case that a node lacks says nothing against it.
Ranking find_outliers(std::span<const FleetMember> members, double threshold, bool cut_short);

}  // namespace xferlab::analysis
