#pragma once

// Whether a machine has room for a plan.

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Throws Unsupported for more queues, or more behind a gate, than an engine holds.
void require_supported_queues(const Plan& plan, const Topology& topology);

/// Says which device lacks room for the buffers, if one does.
std::optional<std::string> memory_shortage(const Plan& plan, const Fit& fit, const Topology& topology);

}  // namespace xferlab
