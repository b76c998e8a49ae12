#pragma once

#include "analysis/comparison.hpp"

namespace xferlab {

inline constexpr double kDefaultOutlierThreshold = 0.1;

/// Gives a case of one machine the id, and the columns `node` and `hostname`, that it has in a fleet.
void label_with_node(CaseInfo& info, const std::string& node, const std::string& hostname);
/// The node of a fleet's case, and its id without that. Empty, and the whole id, for any other case.
std::pair<std::string, std::string> split_node(const CaseInfo& info);

/// Ranks the nodes of `results.machine`, and adds a finding for each outlier: a node that is `lost`, fails a case,
/// lacks one that most have or a test that any has, or on one is slower than the others by more than `threshold` and
/// than the noise.
void rank_fleet(Results& results, double threshold, const std::set<std::size_t>& lost = {});

/// The results of one machine, repeated for each node of a fleet, so that every node is compared with them.
/// Nothing unless `single` is of one machine and `fleet` of a fleet.
std::optional<ComparisonSide> repeated_for_fleet(const ComparisonSide& single, const ComparisonSide& fleet);

}  // namespace xferlab
