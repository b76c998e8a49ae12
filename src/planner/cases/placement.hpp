#pragma once

#include "model/topology.hpp"

namespace xferlab::planner {

/// The place as a case has it: on node0 unless it names a node, and for a NIC on that NIC's host.
Place located(Place place, const Topology& topology);

/// The places of a pattern's ranks.
std::vector<Place> rank_places(const Work& settings, const Topology& topology);

}  // namespace xferlab::planner
