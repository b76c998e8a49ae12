#pragma once

#include <filesystem>

#include "model/topology.hpp"

namespace xferlab::machine {

/// Finds in sysfs where the topology's NICs sit, and then chooses among them.
void place_nics(Topology& topology, const std::filesystem::path& root);

/// Gives every device of one machine its nearest usable NICs.
///
/// A GPU's are those with which it shares the deepest PCIe switch, or else those of its NUMA node. Where several GPUs
/// have the same ones, each starts at another, so that they do not all use one.
void choose_nics(Topology& topology);

}  // namespace xferlab::machine
