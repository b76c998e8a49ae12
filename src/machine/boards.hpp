#pragma once

#include "machine/kfd_topology.hpp"
#include "model/simulation.hpp"

namespace xferlab {

/// What the driver would publish on a two-socket machine with eight such GPUs.
KfdTopology board_topology(Board board);
Costs board_costs(Board board);

}  // namespace xferlab
