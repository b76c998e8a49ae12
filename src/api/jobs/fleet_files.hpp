#pragma once

#include "analysis/roster.hpp"

namespace xferlab::jobs {

/// Ranks the hosts whose results are in the files, each by its newest run of what most hosts ran. A host has a finding
/// if it is missing or stale, or if its newest run of any request failed, did not finish or left a damaged file.
/// Remarks name the files that do not count. A lone file that holds a fleet is that fleet. Without a roster, as for a
/// side of a comparison, results may be of any age.
Results read_fleet(const std::vector<std::string>& paths, double threshold,
                   const std::optional<analysis::Roster>& roster = {});

}  // namespace xferlab::jobs
