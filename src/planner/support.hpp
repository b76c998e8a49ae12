#pragma once

// Whether a machine's engines can do what a plan asks. Each throws Unsupported with the reason, or RunError where the
// machine should be able to and is broken.

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

void require_supported_transfers(const Plan& plan, const Settings& settings, const Topology& topology);
void require_load(const Plan& plan, const Settings& settings, const Topology& topology);

}  // namespace xferlab
