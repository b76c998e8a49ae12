#pragma once

#include <memory>

#include "executor/engines/catalog.hpp"
#include "machine/machine.hpp"
#include "model/simulation.hpp"

namespace xferlab::machine::sim {

/// So many copies of a machine, joined by their NICs. SDMA engines are fed by the same engine and ring code as
/// hardware.
std::unique_ptr<Machine> simulate(Topology node, const Simulation& simulation, executor::RingSizes ring_sizes = {},
                                  std::size_t nodes = 1);

}  // namespace xferlab::machine::sim
