#pragma once

#include "planner/goals/goal.hpp"

namespace xferlab::planner {

/// Throws InputError, at `where`, naming the first chunk that the schedule would leave wrong. Its buffers are the
/// goal's by name.
void require_goal(const Goal& goal, const Schedule& schedule, const SourceLocation& where);

}  // namespace xferlab::planner
