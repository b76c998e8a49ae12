#pragma once

#include "goal/goal.hpp"

namespace xferlab {

/// Whether the pattern is handed whole to its engine, a library that finds its own schedule.
bool is_delegated(const Settings& settings);

/// The goal of such a pattern, in which each rank also gets its own chunk. Throws Unsupported for a setting that the
/// library would not follow, since the row would still be labelled with it.
Goal delegated_goal(const Case& point);

}  // namespace xferlab
