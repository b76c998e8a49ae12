#pragma once

#include "planner/goals/goal.hpp"

namespace xferlab::planner {

/// The algorithms whose order follows from their data: those of the reductions, and the hierarchical ones.
Schedule flow_schedule(const Goal& goal, const Case& point);

}  // namespace xferlab::planner
