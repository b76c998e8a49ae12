#pragma once

// What the host hands to the transfer kernel. Plain data, shared by host and device code.

#include <cstdint>

#include "model/element.hpp"

namespace xferlab::executor {

inline constexpr unsigned kMaxKernelEnds = 16;  // sources, and destinations, of one command
inline constexpr unsigned kSumLoads = 8;        // that a thread of a sum has in flight
inline constexpr unsigned kKernelUnroll = 4;    // of all but plain copies of whole vectors, which have their own
inline constexpr unsigned kLargestUnroll = 8;
inline constexpr unsigned kVectorBytes = 16;
inline constexpr unsigned kUsualBlock = 256;  // threads
inline constexpr unsigned kLargestBlock = 1024;
inline constexpr std::uint64_t kStaysInGpuCache = 8U << 20U;  // so that a copy gains nothing by streaming
/// Bytes in flight. A few blocks fill the host link, and more would only take the GPU from other work.
inline constexpr std::uint64_t kFillsHostLink = 1U << 20U;
inline constexpr unsigned kBulkWarp = 32;  // threads, on every GPU that has bulk copies
inline constexpr unsigned kLargestBulkBlock = 512;
inline constexpr unsigned kWindowBytes = 8192;                 // of shared memory, for each warp that makes bulk copies
inline constexpr unsigned kWindowStride = kWindowBytes + 128;  // a shifted tile takes one more vector

/// The words that a thread of a sum takes from each source, so that it has up to kSumLoads loads in flight.
constexpr unsigned sum_unroll(std::uint64_t sources) {
  if (sources <= 2) return 4;
  return sources <= 4 ? 2 : 1;
}

/// Each is a kernel of its own, so that no inner loop chooses among them. `sums` does all that `vectors` does, and
/// is apart so that its registers are not taken from copies. `runs` adds gathers and strided copies to `sums`,
/// likewise.
enum class KernelPath : std::uint8_t { vectors, bulk, lines, bulk_lines, sums, runs };
constexpr bool moves_vectors(KernelPath path) {
  return path == KernelPath::vectors || path == KernelPath::sums || path == KernelPath::runs;
}
constexpr bool uses_windows(KernelPath path) { return path == KernelPath::bulk || path == KernelPath::bulk_lines; }

/// Those before `gate` move data.
enum class KernelOp : std::uint8_t {
  end,
  copy,
  sum,
  gather,  // these two have their Runs at from[0], and a gather its table at from[1]
  rows,
  two_way,  // from[0] to to[0], and from[1] to to[1], in step: a swap, or two opposite copies
  read,
  send,
  receive,
  gate,
  wait,
  local_wait,  // for `sources` signals of this kernel, whose relays are in `from` and whose host's words are in `to`
  signal,
  step,  // a local_wait for one signal, a copy of up to a tile from from[1] to to[1], and a local signal
  block_barrier
};

/// What kernels count as they go, as proof of the path that ran: bytes, or for LL128 lines.
enum Tally : std::uint8_t {
  kBulkLoaded,
  kBulkStored,
  kByThreads,
  kShifted,
  kAlignedLines,
  kUnalignedLines,
  kReceivedLines,
  kTallies
};

/// Words in host memory.
struct KernelMailbox {
  std::uint32_t parked;   // gets the epoch once the kernel is polling a gate
  std::uint32_t give_up;  // tells receivers that their lines will not come
};

/// Signals reach other blocks through `relay`, in GPU memory, since polling the host from every block would clog the
/// link that may be under test.
struct alignas(kVectorBytes) KernelCommand {
  KernelOp op;
  std::uint8_t sources;
  std::uint8_t destinations;
  std::uint8_t width;  // bytes of each access to the body: 16, 4, or else 1 or an element; for LL128, 8 or 1; of Runs,
                       // their word
  std::uint8_t head;   // bytes before the body
  std::uint8_t tail;   // and after it
  bool polls_host;     // the queue's first block watches the host's word for the others
  std::uint8_t unroll;
  std::uint32_t lanes;     // blocks of this queue
  std::uint32_t rotation;  // the block that takes the first tile, so that small copies in a row overlap
  std::uint64_t bytes;
  std::uint32_t busy_lanes;  // blocks, from `rotation` on, that have anything to do
  std::uint32_t arrivals;    // blocks that must arrive before a signal or checksum is written
  std::uint32_t recopies;    // of a two-way move: how often each tile is moved again before the next
  bool streaming;
  bool local;          // of a signal: only this kernel's blocks wait for it, so it need not release to the system
  ElementType type;    // of a sum
  std::uint8_t shift;  // how far past a vector's start the source's body begins; of a sum, at most
  std::uint32_t* host_word;
  std::uint32_t* relay;
  std::uint32_t* counter;
  std::uint8_t* from[kMaxKernelEnds];  // NOLINT(*-avoid-c-arrays): read by device code
  std::uint8_t* to[kMaxKernelEnds];    // NOLINT(*-avoid-c-arrays)
};

/// The commonest program, a copy between an optional gate and a signal, has a kernel that reads no commands.
struct SoleCopy {
  std::uint8_t* from;  // null if the program is another
  std::uint8_t* to;
  std::uint64_t bytes;
  std::uint32_t* gate;
  std::uint32_t* relay;
  std::uint32_t* signal;
  std::uint32_t* counter;
  std::uint32_t unroll;
  bool streaming;
  std::uint8_t head;  // these three as in a KernelCommand
  std::uint8_t tail;
  std::uint8_t shift;
};

/// Where every queue is one such move, and all share a signal, a kernel that does nothing else runs them.
struct LoneMoves {
  KernelOp op;  // `end` if the program is another
  std::uint8_t unroll;
  bool streaming;
  std::uint32_t arrivals;
  std::uint32_t* counter;
  std::uint32_t* signal;
};

/// A block for each lane of each queue. Those beyond a queue's own lanes end at once.
struct KernelLaunch {
  const KernelCommand* commands;  // `stride` for each queue, padded with `end`
  std::uint32_t stride;
  std::uint32_t queues;
  std::uint32_t lanes;
  std::uint32_t threads;
  std::uint32_t epoch;
  KernelPath path;
  LoneMoves lone;
  KernelMailbox* mailbox;
  std::uint64_t* tallies;
  SoleCopy sole;
};

enum class LoadWork : std::uint8_t { multiply, stream };

/// One kernel of a background load: many short blocks, as a model's layer has.
struct LoadLaunch {
  LoadWork work;
  std::uint32_t blocks;
  std::uint8_t* buffer;     // to stream through: twice kLoadBlockBytes for each block
  std::uint64_t* counter;   // of finished blocks, in GPU memory
  std::uint64_t* progress;  // the same in host memory, a little late
};
inline constexpr std::uint64_t kLoadBlockBytes = 65536;
inline constexpr std::uint32_t kLoadBlocksPerReport = 64;

}  // namespace xferlab::executor
