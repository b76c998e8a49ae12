#pragma once

#include <vector>

#include "engine/gpu/kernel_shape.hpp"
#include "engine/machine.hpp"

namespace xferlab {

struct KernelProgram {
  std::vector<KernelCommand> commands;
  std::size_t stride = 0;
};

/// Zeroed GPU memory that the program needs for its relays and counters.
Bytes scratch_bytes(const Plan& plan, std::span<const QueueId> queues);

/// `round.queues` are those of one GPU, in step with `shape.lanes`.
KernelProgram compile_program(const RoundContext& round, const KernelShape& shape, Address scratch);

}  // namespace xferlab
