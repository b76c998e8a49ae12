#pragma once

#include "executor/scheduler/session.hpp"
#include "machine/machine.hpp"

namespace xferlab::measure {

/// What running the transfers over and over did to the load.
struct LoadOutcome {
  double slowdown = 1;  // on the device that suffered most
  double overlap = 0;   // the share of that time in which a transfer was running
};

/// A load on every device that has a queue. It runs for as long as this lives.
class Loads {
 public:
  /// Also measures how fast the loads go alone.
  Loads(machine::Machine& machine, const Program& program, const Settings& settings);

  /// It changes whenever a load has been found idle.
  std::uint64_t gaps();
  LoadOutcome measure_beside(executor::Session& session);

 private:
  /// Of each load, while `work` runs.
  std::vector<double> rates(const std::function<void(Micros until)>& work);

  executor::Clock* clock_;
  Micros stretch_;  // over which a rate is taken
  std::vector<std::unique_ptr<machine::Load>> loads_;
  std::vector<double> rates_alone_;
};

}  // namespace xferlab::measure
