#pragma once

#include "planner/goals/goal.hpp"

namespace xferlab::planner {

/// From the goal if the case has one, and checked against it; else as listed, or at random. It is cut into its blocks,
/// put in order, and has no race. Throws InputError, or Unsupported.
Schedule make_schedule(const Case& point, const std::optional<Goal>& goal);

}  // namespace xferlab::planner
