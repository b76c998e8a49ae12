#pragma once

#include "model/topology.hpp"
#include "parser/hardware.hpp"

namespace xferlab::machine {

/// A chip of which nothing is known, for an unlisted model and for a partition of a GPU.
const parser::Chip& chip_of(const GpuInfo& gpu);

/// Its host link is then NVLink-C2C, and its PCIe link carries no data.
bool is_joined_to_grace(const GpuInfo& gpu);

/// What copies attain over a PCIe link; 0 if that is unknown.
double pcie_gb_per_s(const PciStep& step);

}  // namespace xferlab::machine
