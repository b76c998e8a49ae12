#pragma once

// What the host hands to the transfer kernel. Plain data, shared by host and device code.

#include <cstdint>

namespace xferlab {

inline constexpr unsigned kMaxKernelEnds = 8;  // sources, and destinations, of one command
inline constexpr unsigned kKernelUnroll = 4;
inline constexpr unsigned kVectorBytes = 16;
inline constexpr unsigned kSmallestBlock = 256;  // threads
inline constexpr unsigned kLargestBlock = 1024;

enum class KernelOp : std::uint8_t { end, copy, swap, read, gate, wait, signal, block_barrier };

/// Signals reach other blocks through `relay`, in GPU memory, since polling the host from every block would clog the
/// link that may be under test.
struct alignas(kVectorBytes) KernelCommand {
  KernelOp op;
  std::uint8_t sources;
  std::uint8_t destinations;
  std::uint8_t width;       // bytes of each access to the body: 16, 4 or 1
  std::uint8_t edge_width;  // and to the head and tail around it: 4 or 1
  std::uint8_t head;        // bytes before the body
  bool polls_host;          // the queue's first block watches the host's word for the others
  std::uint32_t lanes;      // blocks of this queue
  std::uint32_t rotation;   // the block that takes the first tile, so that small copies in a row overlap
  std::uint64_t bytes;
  std::uint32_t busy_lanes;  // blocks, from `rotation` on, that have anything to do
  std::uint32_t arrivals;    // blocks that must arrive before a signal or checksum is written
  std::uint32_t* host_word;
  std::uint32_t* relay;
  std::uint32_t* counter;
  std::uint8_t* from[kMaxKernelEnds];  // NOLINT(*-avoid-c-arrays): read by device code
  std::uint8_t* to[kMaxKernelEnds];    // NOLINT(*-avoid-c-arrays)
};

/// A block for each lane of each queue. Those beyond a queue's own lanes end at once.
struct KernelLaunch {
  const KernelCommand* commands;  // `stride` for each queue, padded with `end`
  std::uint32_t stride;
  std::uint32_t queues;
  std::uint32_t lanes;
  std::uint32_t threads;
  std::uint32_t epoch;
  std::uint32_t* parked;  // in host memory; gets the epoch once the kernel is polling a gate
};

}  // namespace xferlab
