#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "executor/engines/gpu/kernel_options.hpp"
#include "executor/engines/gpu/program.hpp"
#include "model/program.hpp"

namespace xferlab::executor {

/// The one kernel that runs a GPU's queues of one engine.
struct KernelShape {
  KernelPath path{};
  unsigned threads = kUsualBlock;
  unsigned unroll = kKernelUnroll;  // these two are for plain copies of whole vectors
  bool streaming = false;
  bool lone_moves = false;               // each queue is one move, and they may go one after another
  bool short_blocks = false;             // so short that counting them would slow them, so the stream signals their end
  std::vector<unsigned> lanes;           // blocks of each queue
  std::map<QueueId, QueueId> opposites;  // the first one's blocks make the other's copies too, and it has none
  Bytes bulk_alignment = kVectorBytes;   // of the start of a bulk copy's body

  /// Bytes that a block moves in one pass of full-width accesses, `accesses` by each thread.
  [[nodiscard]] Bytes tile_bytes(unsigned accesses) const {
    return path == KernelPath::bulk ? Bytes{threads} / kBulkWarp * kWindowBytes
                                    : Bytes{threads} * accesses * kVectorBytes;
  }
};

inline constexpr unsigned kMaxLanes = 65535;  // a grid's second dimension

KernelPath path_of(bool bulk, Protocol protocol);

/// What the choice of a shape needs to know of a GPU.
struct GpuRoom {
  std::function<std::size_t(KernelPath, unsigned threads)> resident_blocks;
  bool large_grids = true;
  bool streams = true;  // whether streaming hints are known to help; moves that take no hints then stream
  Bytes bulk_alignment = kVectorBytes;
  unsigned sole_threads = kUsualBlock;  // of the blocks of one large copy
  bool pairs_opposites = true;          // whether one direction of the host link is known to starve the other
  bool bulk = false;                    // whether copies go through the bulk copy unit
};

/// Where blocks wait for one another, all of them fit on the GPU at once.
KernelShape choose_shape(const Program& program, std::span<const QueueId> queues, const GpuRoom& gpu);

/// How many of the commands, from the first on, make one gather: many plain copies of one length. 1 if they do not.
std::size_t gather_length(std::span<const Command> commands);

}  // namespace xferlab::executor
