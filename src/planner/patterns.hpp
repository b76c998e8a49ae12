#pragma once

#include <vector>

#include "planner/workload.hpp"

namespace xferlab {

/// Where the ranks of a pattern are. With fewer than two GPUs, `all` and a count put them on one device.
std::vector<Place> rank_places(const Settings& settings, const Topology& topology);

Workload pattern_workload(const Case& point);

}  // namespace xferlab
