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
  refuses_to_connect
};

struct NcclControls {
  // The GPUs' runtime.
  std::function<int()> current_gpu;
  std::function<int(const void*)> owner_of;
  std::function<int(void*)> gpu_of_stream;
  std::function<bool(void*)> is_idle;
  /// The work is tried until it says that it is done.
  std::function<void(void*, std::function<bool()>)> enqueue;

  std::atomic<NcclFault> fault = NcclFault::none;
  std::atomic<int> healthy_groups = 0;  // that each rank runs before the fault shows
  std::atomic<int> connected = 0;       // ranks, ever
  std::atomic<int> aborted = 0;
};

/// The name of its `void (NcclControls*)`, which also makes it forget all communicators.
inline constexpr const char* kAttachNccl = "attach_controls";

}  // namespace xferlab::stand_in
