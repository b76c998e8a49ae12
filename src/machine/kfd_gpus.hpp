#pragma once

#include <vector>

#include "machine/kfd_topology.hpp"
#include "model/topology.hpp"

namespace xferlab::machine {

/// The GPUs with these render minors, in that order, with their sdma engines. `hosts` gives each host's node number.
std::vector<GpuInfo> kfd_gpus(const KfdTopology& kfd, const std::vector<std::uint64_t>& render_minors,
                              const std::vector<std::size_t>& hosts);

/// The render minors of a runtime's GPUs, matched by PCI address, since its ordinals are not the driver's. Throws
/// RunError where a match is missing or ambiguous.
std::vector<std::uint64_t> render_minors_of(const KfdTopology& kfd, const std::vector<GpuInfo>& gpus);

/// The whole machine that a saved or synthetic KFD topology describes.
Topology kfd_machine(const KfdTopology& kfd);

/// "gpu1=0x4000 gpu2=0x1000"
std::string engine_masks(const GpuInfo& gpu);

}  // namespace xferlab::machine
