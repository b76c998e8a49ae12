#pragma once

// What a test shares with the stand-in for NCCL, which is a library that the engine really loads.

#include <atomic>
#include <functional>

namespace xferlab::stand_in {

enum class NcclFault : std::uint8_t {
  none,
  skips_own_chunk,
  skips_last_rank,  // nothing that it sends arrives
  hangs,            // until it is aborted
  breaks_while_running,
  refuses_calls,
  refuses_to_connect,
  connects_slowly  // until the fault is taken away
};

/// How it answers when it is asked to register buffers.
enum class NcclRegistration : std::uint8_t {
  grants,
  gives_no_window,     // as 2.29 does without symmetric memory
  gives_plain_window,  // as 2.28 does then
  fails_last_window,   // of the last rank
  declines_all
};

struct NcclControls {
  // The GPUs' runtime.
  std::function<int()> current_gpu;
  std::function<int(const void*)> owner_of;
  std::function<int(void*)> gpu_of_stream;
  std::function<bool(void*)> is_idle;
  std::function<void*(std::size_t)> allocate;
  std::function<void(void*)> free;
  /// The work is tried until it says that it is done.
  std::function<void(void*, std::function<bool()>)> enqueue;

  std::atomic<NcclFault> fault = NcclFault::none;
  std::atomic<int> healthy_groups = 0;  // that each rank runs before the fault shows
  std::atomic<int> connecting = 0;      // calls that have not returned
  std::atomic<int> connected = 0;       // ranks, ever
  std::atomic<int> aborted = 0;

  std::atomic<NcclRegistration> registration = NcclRegistration::grants;
  std::atomic<int> registered = 0;  // buffers and windows, now
  // Calls that move data.
  std::atomic<int> grouped_calls = 0;
  std::atomic<int> lone_calls = 0;
  std::atomic<int> registered_calls = 0;
  std::atomic<int> window_calls = 0;
  std::atomic<int> copy_engine_calls = 0;
};

/// The name of its `void (NcclControls*)`, which also makes it forget all communicators.
inline constexpr const char* kAttachNccl = "attach_controls";

}  // namespace xferlab::stand_in
