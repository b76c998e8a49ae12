#pragma once

#include "machine/fabric/traffic.hpp"
#include "reporter/figures.hpp"

namespace xferlab::reporter {

/// The node that holds the busiest part, with each part's share of `time_us`.
MachineMap machine_map(const machine::Fabric& fabric, const machine::Traffic& traffic, double time_us);

}  // namespace xferlab::reporter
