#pragma once

#include "planner/cases/case.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::planner {

/// Which of a case's settings had no effect, and what else a reader of its figure must know.
Notes notes_of(const Case& point, const PlannedCase& planned, const Topology& topology);

/// Whether the broadcast executor was asked for, and found nothing to merge.
bool broadcasts_nothing(const Program& program);

}  // namespace xferlab::planner
