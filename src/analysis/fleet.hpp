#pragma once

#include "analysis/comparison.hpp"

namespace xferlab::analysis {

inline constexpr double kDefaultOutlierThreshold = 0.1;

/// Gives a case of one machine the id, and the columns `node` and `hostname`, that it has in a fleet.
void label_with_node(CaseInfo& info, const FleetNode& node);
bool is_fleet(const Results& results);

/// One machine of a fleet, with its own results.
struct FleetMember {
  FleetNode node;
  Results results;
  std::string trouble = {};  // why it has none, or not all
};

/// Puts the members' rows and findings into `fleet`, and ranks them. Adds a finding for each outlier: a node that has
/// trouble, fails a case, lacks one that most have or a test that any has, or on one is slower than the others by more
/// than `threshold` and than the noise.
void rank_fleet(std::vector<FleetMember> members, double threshold, Results& fleet);

/// The results of one machine, repeated for each node of a fleet, so that every node is compared with them.
/// Nothing unless `single` is of one machine and `fleet` of a fleet.
std::optional<ComparisonSide> repeated_for_fleet(const ComparisonSide& single, const ComparisonSide& fleet);

}  // namespace xferlab::analysis
