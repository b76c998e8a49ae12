#pragma once

#include "model/program.hpp"

namespace xferlab::executor {

/// Turns the bare copies of a program's queues into LL128 sends, and gives each a receive on its destination's GPU.
///
/// Where a queue there goes on to use the data, the receive goes into that queue, so that no signal is needed.
/// Otherwise it goes into a queue that only receives from this sender.
void add_receivers(const Schedule& schedule, std::vector<Queue>& queues);

}  // namespace xferlab::executor
