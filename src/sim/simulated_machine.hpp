#pragma once

#include <memory>

#include "engine/catalog.hpp"
#include "model/simulation.hpp"

namespace xferlab::sim {

inline constexpr const char* kSimulationLimit = "a simulated machine has only the sdma engine";

/// A machine whose GPUs have only SDMA engines, fed by the same engine and ring code as hardware.
std::unique_ptr<Machine> simulate(Topology topology, Simulation simulation, RingSizes ring_sizes = {});

}  // namespace xferlab::sim
