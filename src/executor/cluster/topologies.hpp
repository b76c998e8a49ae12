#pragma once

#include "executor/cluster/team.hpp"
#include "model/topology.hpp"

namespace xferlab::executor {

/// The cluster of every node's own topology, the same on all of them.
Topology share_topologies(Team& team, const Topology& own);

}  // namespace xferlab::executor
