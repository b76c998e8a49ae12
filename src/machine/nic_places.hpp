#pragma once

#include <filesystem>

#include "model/topology.hpp"

namespace xferlab {

/// Finds in sysfs where the topology's NICs sit, and gives every device its nearest usable ones.
///
/// A GPU's are those with which it shares the deepest PCIe bridge, or else those of its NUMA node. Where several GPUs
/// have the same ones, each starts at another, so that they do not all use one.
void place_nics(Topology& topology, const std::filesystem::path& root);

}  // namespace xferlab
