#pragma once

#include <string>

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// What a probe finds out, and how to read its row.
std::string probe_question(Probe probe);

/// Some probes exist to send what the engine would otherwise refuse.
Capabilities probed_capabilities(Capabilities capabilities, Probe probe);

/// Throws Unsupported unless the lowered plan really puts its probe to the test.
void require_probe_applies(const Plan& plan, const Topology& topology);

}  // namespace xferlab
