#pragma once

#include "planner/cases/library_cases.hpp"
#include "planner/goals/goal.hpp"

namespace xferlab::planner {

/// The goal of a pattern that is delegated, in which each rank also gets its own chunk. Throws Unsupported for a
/// setting that the library would not follow, since the row would still be labelled with it.
Goal delegated_goal(const Case& point);

}  // namespace xferlab::planner
