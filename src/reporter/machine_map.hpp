#pragma once

#include "machine/fabric/traffic.hpp"
#include "reporter/figures.hpp"

namespace xferlab {

/// The node that holds the busiest part, with each part's share of `time_us`.
MachineMap machine_map(const Fabric& fabric, const Traffic& traffic, double time_us);

}  // namespace xferlab
