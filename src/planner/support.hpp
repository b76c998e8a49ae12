#pragma once

// What a machine can run. These throw Unsupported with the reason, or RunError for GPUs that are present but broken.

#include <optional>
#include <string>

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

void require_supported_transfers(const Plan& plan, const Settings& settings, const Topology& topology);
/// Needs a lowered plan.
void require_supported_queues(const Plan& plan, const Topology& topology);

void require_load(const Plan& plan, LoadKind load, const Topology& topology);
/// Why the buffers do not fit, if they do not.
std::optional<std::string> memory_shortage(const Plan& plan, const Fit& fit, const Topology& topology);

}  // namespace xferlab
