#pragma once

#include <string_view>

#include "model/rates.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Which other GPUs of its model a GPU must have links to. With `some`, the rest are reached through those.
enum class Wiring : std::uint8_t { any, some, mesh, switched };

/// What a model of GPU is when it is healthy.
struct Chip {
  std::string_view word;  // in its model's name
  std::size_t compute_units = 0;
  Bytes cache_bytes = 0;
  Wiring wiring{};
  std::size_t switch_links = 0;
  std::size_t peer_engines = 0;
  Rates rates;
};

/// One of which nothing is known, for another model and for a partition of a GPU.
const Chip& chip_of(const GpuInfo& gpu);

/// Its host link is then NVLink-C2C, and its PCIe link carries no data.
bool is_joined_to_grace(const GpuInfo& gpu);

/// What copies attain over a PCIe link; 0 if that is unknown.
double pcie_gb_per_s(const PciStep& step);

}  // namespace xferlab
