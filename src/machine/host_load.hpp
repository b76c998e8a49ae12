#pragma once

#include "executor/engines/numa.hpp"
#include "machine/machine.hpp"

namespace xferlab::machine {

/// A thread on each processor of the node that the workers and the timing thread leave free, and at least one.
std::unique_ptr<Load> start_host_load(const executor::Numa& numa, std::size_t node, LoadKind kind,
                                      const Program& beside);

}  // namespace xferlab::machine
