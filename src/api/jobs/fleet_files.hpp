#pragma once

#include "model/results.hpp"

namespace xferlab::jobs {

/// Ranks the nodes whose results are in the files, one in each. A file that cannot be read, or is of a run that did not
/// finish, is a node with a finding. A lone file that holds a fleet is that fleet.
Results read_fleet(const std::vector<std::string>& paths, double threshold);

}  // namespace xferlab::jobs
