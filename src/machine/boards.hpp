#pragma once

#include "machine/kfd_topology.hpp"
#include "model/topology.hpp"
#include "parser/hardware.hpp"

namespace xferlab::machine {

/// What the driver would publish on a two-socket machine with eight such AMD GPUs.
KfdTopology board_topology(const parser::Board& board);
/// A two-socket machine with eight such GPUs, and a NIC on the PCIe switch of each. It has no engines yet.
Topology board_machine(const parser::Board& board);
/// The one that is most like this GPU; null if its chip names none.
const parser::Board* board_of(const GpuInfo& gpu);
/// The one that stands in for a vendor's other GPUs.
const parser::Board& default_board(bool is_amd);

}  // namespace xferlab::machine
