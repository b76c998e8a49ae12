#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// The place as a plan has it: on node0 unless it names a node, and for a NIC on that NIC's host.
Place located(Place place, const Topology& topology);

/// Locates the buffers, and the devices that `by` names; one of those with no node is on its transfer's.
void locate_places(Plan& plan, const Topology& topology);

/// The places of a pattern's ranks.
std::vector<Place> rank_places(const Settings& settings, const Topology& topology);

}  // namespace xferlab
