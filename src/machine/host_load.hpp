#pragma once

#include "executor/engines/numa.hpp"
#include "machine/machine.hpp"

namespace xferlab {

/// A thread on each processor of the node that the workers and the timing thread leave free, and at least one.
std::unique_ptr<Load> start_host_load(const Numa& numa, std::size_t node, LoadKind kind, const Program& beside);

}  // namespace xferlab
