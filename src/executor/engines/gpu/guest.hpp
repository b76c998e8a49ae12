#pragma once

// HIP or CUDA inside someone else's program. Unlike a GpuRuntime, it touches only the GPUs that it is asked to use, and
// leaves the calling thread's choice of GPU as it found it. Any thread may call it.

#include <memory>

#include "executor/engines/gpu/runtime.hpp"

namespace xferlab::executor {

/// The last of the handles that stand for default streams, in both runtimes.
inline constexpr Address kPerThreadStream = 2;

enum class Residence : std::uint8_t { pageable, pinned, gpu };

struct Location {
  Residence residence{};
  std::size_t gpu = 0;    // whose memory it is, or that pinned it
  Address known_end = 0;  // up to which the memory is known to be the same
  Address on_gpu = 0;     // the address that a kernel uses
};

struct GuestFacts {
  bool is_amd = false;
  bool batch_copies = false;
  std::size_t table_bytes = 0;  // of a RunsLaunch
};

/// A point in a stream.
class StreamEvent {
 public:
  virtual ~StreamEvent() = default;
  [[nodiscard]] virtual bool reached() const = 0;
  virtual void wait() const = 0;
};

/// The caller's stream. While this lives, the stream's GPU is the thread's current one.
class GuestStream {
 public:
  virtual ~GuestStream() = default;

  virtual Stream& stream() = 0;
  /// Whether its work is going into a graph.
  virtual bool is_capturing() = 0;
  virtual void synchronize() = 0;
  /// Has a thread of the runtime do this in the stream's order. It must not throw, or call the runtime.
  virtual void call_on_host(std::function<void()> work) = 0;
  virtual std::unique_ptr<StreamEvent> record() = 0;
  /// Holds later work until an event, which may be another GPU's.
  virtual void follow(const StreamEvent& event) = 0;
  /// Lets this GPU's kernels use another's memory at this address. False if they cannot.
  virtual bool reach(std::size_t owner, Address address) = 0;
  virtual Allocation allocate_pinned(Bytes bytes) = 0;
  virtual std::size_t compute_units() = 0;
};

class GuestRuntime {
 public:
  virtual ~GuestRuntime() = default;

  [[nodiscard]] virtual const GuestFacts& facts() const = 0;
  virtual Location locate(Address address) = 0;
  /// The calling thread's, if it has one.
  virtual std::optional<std::size_t> current_gpu() = 0;
  /// `native` is a stream of the runtime, or null for the default one.
  virtual std::unique_ptr<GuestStream> borrow(std::size_t gpu, void* native) = 0;
  /// The whole runtime, which starts only these GPUs. It changes the calling thread's current one.
  virtual std::unique_ptr<GpuRuntime> open(const std::set<std::size_t>& gpus) = 0;
};

/// A module's export. It gives null and the reason if the runtime finds no GPU.
inline constexpr const char* kOpenGuestRuntime = "xferlab_open_guest_runtime";

}  // namespace xferlab::executor
