#pragma once

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::executor {

/// Hands each carrier's transfers to its executor, and lowers the queues that come back. Throws Unsupported for what
/// the machine's engines cannot do, or RunError where they should be able to and are broken.
Runnable make_program(const Dispatch& dispatch, const Settings& settings, const Topology& topology);

}  // namespace xferlab::executor
