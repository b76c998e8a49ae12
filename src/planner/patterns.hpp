#pragma once

#include "planner/workload.hpp"

namespace xferlab {

/// At least as many as the pattern has, before any are cut into blocks.
std::size_t pattern_transfers(const Case& point);

Workload pattern_workload(const Case& point);

}  // namespace xferlab
