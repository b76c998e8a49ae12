#pragma once

#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// Replaces each transfer that has blocks with a transfer for each of them.
///
/// A bare place's buffer grows to hold its blocks, and a named buffer must have room for them. A pattern's buffers are
/// repeated whole, as the layers of a model are, and each block waits only for the same block of an earlier step. The
/// pages of a KV cache that goes to another degree of tensor parallelism become slices, between a buffer for each rank.
void expand_blocks(Schedule& schedule, const Case& point);

}  // namespace xferlab::planner
