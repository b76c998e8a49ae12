#pragma once

#include "executor/engines/engine.hpp"

namespace xferlab::executor {

/// Says where a run that timed out has stopped. It names first a queue that is not merely waiting for another.
std::string describe_stall(const Program& program, std::span<QueueSet* const> engine_of, Workspace& workspace,
                           Epoch epoch, Micros timeout);

}  // namespace xferlab::executor
