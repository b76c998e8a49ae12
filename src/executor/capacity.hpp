#pragma once

// Whether a machine has room for a program.

#include "executor/offers.hpp"

namespace xferlab {

/// Throws Unsupported for more queues, or more behind a gate, than an engine holds.
void require_supported_queues(const Program& program, Offers& offers);

/// Says which device lacks room for the buffers, if one does.
std::optional<std::string> memory_shortage(const Program& program, const Fit& fit, const Topology& topology);

}  // namespace xferlab
