#pragma once

#include <vector>

#include "executor/scheduler/session.hpp"
#include "machine/machine.hpp"
#include "model/results.hpp"

namespace xferlab::measure {

struct PhaseOutcome {
  std::vector<Phases> runs;
  double ticks_per_us = 0;
};

/// Runs a case's stamped program, with its last run checked. The control phase comes from `plain_runs`, the round
/// without timestamps, and the others from the GPU's own counter, less what a timestamp costs.
PhaseOutcome measure_phases(machine::Machine& machine, const Program& plain, const Program& stamped,
                            const Settings& settings, const std::vector<executor::RunTimes>& plain_runs,
                            std::uint64_t salt, const StopFlag& stop);

}  // namespace xferlab::measure
