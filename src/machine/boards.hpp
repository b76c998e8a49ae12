#pragma once

#include "machine/kfd_topology.hpp"
#include "model/simulation.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// What the driver would publish on a two-socket machine with eight such AMD GPUs.
KfdTopology board_topology(Board board);
/// A two-socket machine with eight such GPUs, and a NIC on the PCIe switch of each. It has no engines yet.
Topology board_machine(Board board);
/// The one whose GPU is this one's model, if there is one.
std::optional<Board> board_of(const GpuInfo& gpu);
/// Its costs, with no noise and no faults.
Simulation board_model(Board board);
/// The name of its GPU when that is joined to Grace, if it can be.
std::optional<std::string> grace_model(Board board);
/// Gives a model the rates of Grace and its link, but for the costs in `keep`.
void join_to_grace(Simulation& model, Board board, std::span<const Cost> keep);

}  // namespace xferlab
