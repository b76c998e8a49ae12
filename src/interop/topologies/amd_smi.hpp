#pragma once

#include "interop/topologies/topology_dump.hpp"

namespace xferlab::interop {

/// What `rocm-smi --showtopo` or `amd-smi topology` prints, as text or JSON. Nothing if the text is neither's.
std::optional<Topology> read_amd_smi(const parser::Source& source);

/// From the driver's weight, which is 15 for a hop over xGMI and 13 for one within a package.
constexpr bool is_relayed_xgmi(std::uint64_t weight) { return weight > 15 && weight % 15 == 0; }

/// The driver gives the rate of a bundle of xGMI links as so many times this, in MB/s.
inline constexpr std::uint64_t kXgmiLaneRate = 50'000;

}  // namespace xferlab::interop
