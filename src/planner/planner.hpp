#pragma once

// A description to a program for each of its cases. `cases` resolves sweeps and names, `goals` says what a collective
// must achieve, `schedules` has the algorithms and checks them, and `dispatch` chooses who carries each transfer.

#include <functional>

#include "planner/cases/sweep.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::planner {

/// Sees each case as soon as it is planned, and may cut its plan down: a sweep of huge ones would not fit in memory.
using CaseHook = std::function<void(PlannedCase&)>;

/// Plans every case, so that all bad input is found before any byte moves. Bad input throws InputError; what this
/// machine cannot do becomes a case with a status and a reason.
PlannedRun plan_run(const Description& description, const Topology& topology, const CaseHook& hook = {});
/// The same for some points of one test, in which those of one job are adjacent. It throws for none of them.
std::vector<PlannedCase> plan_points(const Test& test, const std::vector<SweepPoint>& points, const Topology& topology);

/// Cuts its program down to one node's part.
void keep_share(PlannedCase& planned, std::size_t node);

}  // namespace xferlab::planner
