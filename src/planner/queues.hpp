#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Hands each carrier's transfers to its executor, and lowers the queues that come back.
void build_queues(Plan& plan, const Settings& settings, const Topology& topology);

}  // namespace xferlab
