#pragma once

#include "engine/cpu/numa.hpp"

namespace xferlab {

/// A thread on each processor of the node that the workers and the timing thread leave free, and at least one.
std::unique_ptr<Load> start_cpu_load(const Numa& numa, std::size_t node, LoadKind kind, const Plan& beside);

}  // namespace xferlab
