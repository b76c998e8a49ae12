#pragma once

#include <memory>

#include "sim/fabric.hpp"
#include "sim/memory.hpp"
#include "sim/signal_words.hpp"

namespace xferlab::sim {

inline constexpr double kTicksPerMicrosecond = 100;

/// All that the parts of a simulated machine share. It runs one round at a time.
struct World {
  World(Topology machine, Simulation settings) : topology(std::move(machine)), simulation(std::move(settings)) {}

  [[nodiscard]] std::uint64_t ticks() {
    return static_cast<std::uint64_t>(timeline.now().count() * kTicksPerMicrosecond);
  }

  Topology topology;
  Simulation simulation;
  Timeline timeline;
  Flows flows{timeline};
  Fabric fabric{topology, simulation};
  std::unique_ptr<Buffers> buffers;
  SignalWords signals;
};

}  // namespace xferlab::sim
