#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/gpu/program.hpp"
#include "model/plan.hpp"

namespace xferlab {

/// The grid of the one kernel that runs a GPU's queues.
struct KernelShape {
  unsigned threads = kSmallestBlock;
  std::vector<unsigned> lanes;  // blocks of each queue
};

inline constexpr unsigned kMaxLanes = 65535;  // a grid's second dimension

/// Bytes that a block moves in one pass of full-width accesses.
constexpr Bytes tile_bytes(unsigned threads) { return Bytes{threads} * kKernelUnroll * kVectorBytes; }

/// Where blocks wait for one another, all of them fit on the GPU at once. `resident` gives that limit for a block size.
KernelShape choose_shape(const Plan& plan, std::span<const QueueId> queues,
                         const std::function<std::size_t(unsigned)>& resident, bool large_grids);

}  // namespace xferlab
