#pragma once

#include "planner/goals/goal.hpp"

namespace xferlab::planner {

/// The case's algorithm for the goal. Throws Unsupported if it has none.
Schedule schedule_for(const Goal& goal, const Case& point);

/// Copies of lengths spread evenly over the powers of two, each with buffers of its own.
Schedule random_schedule(const Case& point);

}  // namespace xferlab::planner
