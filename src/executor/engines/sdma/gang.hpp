#pragma once

#include <vector>

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::executor {

/// For a queue of one copy over a link of several lanes: an engine for each lane, as far as the GPU's go.
std::vector<std::size_t> gang_engines(const Queue& queue, const Dispatch& dispatch, const Topology& topology);
/// Gives each of those engines a queue, with its share of the copy.
void split_gangs(std::vector<Queue>& queues);

}  // namespace xferlab::executor
