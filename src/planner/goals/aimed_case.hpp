#pragma once

#include <optional>

#include "planner/cases/sweep.hpp"
#include "planner/goals/goal.hpp"

namespace xferlab::planner {

struct AimedCase {
  Case point;
  std::optional<Goal> goal;
};

/// A whole case, and its goal. Listed transfers name the buffers and chunks of that goal, so it is made first.
AimedCase aim_case(const SweepPoint& point, const Topology& topology);

}  // namespace xferlab::planner
