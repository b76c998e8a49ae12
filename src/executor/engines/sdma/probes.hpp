#pragma once

#include <string>

#include "executor/engines/sdma/sdma_options.hpp"
#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::executor {

/// What a probe finds out, and how to read its row.
std::string probe_question(Probe probe);

/// Some probes exist to send what the engine would otherwise refuse.
void allow_probe(Capabilities& capabilities, Probe probe);

/// Throws Unsupported unless the lowered program really puts its probe to the test.
void require_probe_applies(const Program& program, const Topology& topology);

}  // namespace xferlab::executor
