#pragma once

#include <string>

#include "model/results.hpp"
#include "model/topology.hpp"
#include "reporter/page.hpp"

namespace xferlab::reporter {

Page topology_page(const Topology& topology, const MachineRecord& record);
std::string topology_json(const Topology& topology, const MachineRecord& record);

}  // namespace xferlab::reporter
