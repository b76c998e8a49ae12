#pragma once

#include <vector>

#include "model/simulation.hpp"

namespace xferlab {

/// What one command costs on a simulated machine, besides its bytes' time on the fabric. Null is nothing.
struct CommandModel {
  Cost host = nullptr;
  Cost shared = nullptr;  // for which it keeps all of its device's queues waiting
  Cost own = nullptr;
  Cost landing = nullptr;   // after its last byte; the next copy does not wait for that, but a barrier or a signal does
  Cost rate = nullptr;      // of each of its queue's `units`
  bool joins_call = false;  // it is handed over together with the one before
};

/// How a simulated machine carries out a queue of an engine that has no driver there.
struct QueueModel {
  std::vector<CommandModel> commands;
  double units = 1;
  Cost launch = nullptr;  // on the host, once for all of a device's queues, which then start together
  Cost start = nullptr;
  bool on_compute_units = false;  // which it shares with a load
  double overhead = 1;            // bytes on the fabric for each of payload
};

}  // namespace xferlab
