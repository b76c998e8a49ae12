#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Turns queues of bare copies and swaps into runnable ones: adds gates, waits, barriers and signals, and fixes the
/// order of submission.
void lower(Plan& plan, const Settings& settings, const Topology& topology);

/// Whether any transfer waits for another.
bool has_dependencies(const Plan& plan);

}  // namespace xferlab
