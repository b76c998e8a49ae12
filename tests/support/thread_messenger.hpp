#pragma once

#include <functional>

#include "executor/cluster/team.hpp"
#include "support/namespaces.hpp"

namespace xferlab::testing {

/// Runs `node` on a thread for each node of a job, and passes their messages within this process.
void run_on_threads(std::size_t nodes, const std::function<void(Team&)>& node);

}  // namespace xferlab::testing
