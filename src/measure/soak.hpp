#pragma once

#include "machine/machine.hpp"
#include "measure/runner.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::measure {

/// Passes over the cases again and again, and gives a row for each that finished a pass. Every case gets one pass
/// however short `duration` is, and none after it has failed. The runner's observers see every pass.
std::vector<CaseResult> soak(Runner runner, machine::Machine& machine, std::span<const planner::PlannedCase> cases,
                             Micros duration);

/// Adds a note to each row of several passes that has not reached its `precision`.
void note_imprecision(std::span<CaseResult> rows);

}  // namespace xferlab::measure
