#pragma once

#include "planner/workload.hpp"

namespace xferlab {

/// Says which of a case's settings had no effect, and what else a reader of its figure must know.
void add_notes(const Case& point, const Topology& topology, Workload& workload);

}  // namespace xferlab
