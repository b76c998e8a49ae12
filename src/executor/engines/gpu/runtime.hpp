#pragma once

// HIP or CUDA, as the GPU engines see it. Each is built from the same source into a module of its own, which is
// loaded at run time so that the program starts without either.

#include <memory>
#include <span>

#include "executor/engines/gpu/chase_launch.hpp"
#include "executor/engines/gpu/program.hpp"
#include "executor/engines/gpu/runs.hpp"
#include "executor/engines/gpu_memory.hpp"
#include "executor/packets/put_program.hpp"
#include "executor/platform.hpp"

namespace xferlab::executor {

struct RuntimeCopy {
  void* to = nullptr;
  const void* from = nullptr;
  std::size_t bytes = 0;
  const Shape* shape = nullptr;  // never in a batch or a graph
};

/// A copy in a graph, and the earlier ones that it follows.
struct GraphCopy {
  RuntimeCopy copy;
  std::vector<std::size_t> after;
};

/// When a batch may read its sources: in its stream's order, until the call returns, or whenever it likes.
enum class BatchOrder : std::uint8_t { stream, call, any };

struct BatchOptions {
  bool overlap = false;  // prefers hardware that leaves the compute units free
  BatchOrder order{};

  [[nodiscard]] bool are_set() const { return overlap || order != BatchOrder::stream; }
};

enum class Mark : std::uint8_t { start, end };

/// Every call throws RunError, naming the runtime's call, if that fails.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Holds later work until the host word is at least `epoch`.
  virtual void wait(Address word, Epoch epoch) = 0;
  virtual void signal(Address word, Epoch epoch) = 0;
  virtual void copy(const RuntimeCopy& copy) = 0;
  /// Copies with no order among them, in one call. Needs GpuFacts::batch_copies.
  virtual void copy_batch(std::span<const RuntimeCopy> copies, const BatchOptions& options) = 0;
  virtual void launch(const KernelLaunch& launch) = 0;
  virtual void launch(const RunsLaunch& launch) = 0;
  virtual void launch(const IndexCheck& check) = 0;
  virtual void launch(const LoadLaunch& launch) = 0;
  virtual void launch(const ChaseLaunch& launch) = 0;
  virtual void launch(const sdma::PutLaunch& launch) = 0;
  virtual bool idle() = 0;
  /// The runtime's own handle, for a library. It also makes the stream's GPU the calling thread's.
  virtual void* native() = 0;

  /// Each of these makes the stream's one graph. A kernel's may be set again, which changes only its arguments.
  virtual void set_graph(std::span<const GraphCopy> copies) = 0;
  virtual void set_graph(const KernelLaunch& launch) = 0;
  virtual void launch_graph() = 0;

  /// Has the GPU note when it gets this far.
  virtual void mark(Mark mark) = 0;
  /// From the start of a stream of the same GPU. Both must be idle.
  virtual Micros time_of(Mark mark, Stream& origin) = 0;
};

struct GpuFacts {
  GpuInfo info;  // without engines
  bool stream_waits = false;
  bool batch_copies = false;
  std::size_t independent_streams = 0;  // 0: streams that share a hardware queue still overlap
  bool cheap_block_release = true;      // on AMD it writes back a whole L2
  bool bulk_copies = false;
  Bytes line_bytes = 0;  // that arrive whole; 0 if nothing is promised
  unsigned warp_threads = 32;
  Bytes cache_bytes = 0;            // of the largest cache
  std::size_t hardware_queues = 0;  // that its streams share; 0 if that is not known
};

struct RuntimeFacts {
  std::vector<GpuFacts> gpus;
  std::vector<MemoryKind> host_memory_kinds;
  std::vector<MemoryKind> gpu_memory_kinds;
  std::vector<Field> environment;
  bool signals_by_kernels = false;        // a stream's waits and writes are dispatches
  bool batches_are_loops = false;         // of single copies
  bool batches_take_little_room = false;  // in a stream, as has been measured only with CUDA
  bool batches_take_options = false;
  std::size_t table_bytes = kUsualTableBytes;  // of a RunsLaunch
};

class GpuRuntime : public GpuMemory {
 public:
  [[nodiscard]] virtual const RuntimeFacts& facts() const = 0;
  /// Completes the facts with the count that the runtime adopted, which it has no call to tell.
  virtual void set_hardware_queues(std::size_t /*count*/) {}
  /// For a thread that other code uses too. The GPU is the current one now, and again when the result is destroyed.
  /// Until then the thread's calls spoil no other thread's capture of a graph.
  virtual ScopedHandle visit(Device /*device*/) { return nullptr; }
  virtual std::unique_ptr<Stream> open_stream(Device device) = 0;
  /// Returns once the bytes are in GPU memory.
  virtual void upload(Device device, std::byte* to, std::span<const std::byte> bytes) = 0;
  /// Returns once every byte of that GPU memory has the value.
  virtual void set_bytes(Device device, std::span<std::byte> memory, std::uint8_t value) = 0;
  /// How many blocks of the transfer kernel can run at once.
  virtual std::size_t resident_blocks(Device device, KernelPath path, unsigned threads) = 0;
  virtual void download(Device device, const std::byte* from, std::span<std::byte> bytes) = 0;
  /// The rate of the counter that kernels read.
  virtual double ticks_per_us(Device device) = 0;
  /// Takes every place for a thread on the GPU, for at most `longest`, and calls `meanwhile`. Gives its answer, which
  /// counts as false unless the GPU was still held then; or nothing if the GPU could not be held.
  virtual std::optional<bool> while_held(Device device, Micros longest, const std::function<bool()>& meanwhile) = 0;

  /// GPU memory that holds these bytes.
  Allocation place(Device device, std::span<const std::byte> bytes) {
    Allocation allocation = allocate({device}, bytes.size());
    upload(device, allocation.get(), bytes);
    return allocation;
  }
};

/// A module's export. It gives null and the reason if the runtime finds no usable GPU.
inline constexpr const char* kOpenGpuRuntime = "xferlab_open_gpu_runtime";

}  // namespace xferlab::executor
