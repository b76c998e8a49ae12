#pragma once

#include <string>
#include <vector>

#include "scheduler/session.hpp"

namespace xferlab {

struct RoundOutcome {
  std::vector<RunTimes> runs;  // the timed ones
  std::string mechanism;
  std::string pages;
  Trace trace;  // if asked for
};

/// Warm-up and timed runs on fresh buffers and queues, with the first and the last timed run checked. It returns only
/// if the data were right; otherwise it throws WrongData, Timeout, RunError, Unsupported or Interrupted.
RoundOutcome run_round(Machine& machine, const Plan& plan, const Settings& settings, std::uint64_t salt,
                       const StopFlag& stop, bool traced = false);

}  // namespace xferlab
