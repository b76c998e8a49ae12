#pragma once

#include <string>
#include <vector>

#include "executor/engines/engine.hpp"
#include "machine/machine.hpp"
#include "measure/rounds/expected_data.hpp"
#include "measure/rounds/loads.hpp"
#include "model/simulation.hpp"

namespace xferlab::measure {

struct EnergyUse {
  double joules = 0;
  Micros time{};
  std::size_t runs = 0;
};

struct RoundOutcome {
  std::vector<executor::RunTimes> runs;  // the timed ones
  std::string mechanism;
  executor::EngineReport engine_report;
  machine::Pages pages;
  std::vector<Cost> assumed_costs;            // of a simulated machine, which move the time; if asked for
  bool repeats = false;                       // the machine is simulated, and a further round would be the same
  Trace trace;                                // if asked for
  std::set<executor::MovedBy> movers;         // likewise
  std::vector<machine::GpuReading> readings;  // of the working GPUs, just after the last timed run
  std::optional<EnergyUse> energy;  // of those GPUs, over the runs between the checked ones, if they took long enough

  // With a load, `runs` are those beside it.
  std::vector<executor::RunTimes> runs_alone;
  std::size_t covered_runs = 0;  // through which the load had work
  std::optional<LoadOutcome> load;
};

/// Untimed work that a case needs only once.
struct RoundExtras {
  bool trace = false;
  bool find_movers = false;
  bool find_assumed_costs = false;
  std::optional<ExpectedData>* expected_data = nullptr;  // where the first round leaves them for the others
};

/// Warm-up and timed runs on fresh buffers and queues, with the first and the last timed run checked. It returns only
/// if the data were right; otherwise it throws WrongData, Timeout, RunError, Unsupported or Interrupted.
RoundOutcome run_round(machine::Machine& machine, const Program& program, const Settings& settings, std::uint64_t salt,
                       const StopFlag& stop, RoundExtras extras = {});

}  // namespace xferlab::measure
