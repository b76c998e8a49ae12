#pragma once

#include "executor/engines/nic/verbs/port.hpp"

namespace xferlab::executor::verbs {

/// A reliable connection with a completion queue of its own.
std::unique_ptr<QueuePair> make_queue_pair(const Port& port, std::size_t depth, const NicOptions& options);

}  // namespace xferlab::executor::verbs
