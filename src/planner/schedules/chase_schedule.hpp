#pragma once

#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// Of pattern latency: the first rank of the case's pair loads from the second's memory. Throws Unsupported.
Schedule chase_schedule(const Case& point);

}  // namespace xferlab::planner
