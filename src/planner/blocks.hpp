#pragma once

#include "planner/workload.hpp"

namespace xferlab {

/// The blocks that a transfer with these settings moves: its own, or else as many puts as its issuers have in flight.
Blocks blocks_of(const Settings& settings);

/// Replaces each transfer that has blocks with a transfer for each of them.
///
/// A bare place's buffer grows to hold its blocks, and a named buffer must have room for them. A pattern's buffers are
/// repeated whole, as the layers of a model are, and each block waits only for the same block of an earlier step.
void expand_blocks(Workload& workload, const Settings& settings);

}  // namespace xferlab
