#pragma once

// Owners for what hsakmt (AMD's "thunk") hands out. Its structs change layout between versions, so this code is always
// compiled against the headers of the library that it links.

#if defined(XFERLAB_HSAKMT_IN_FOLDER)
#include <hsakmt/hsakmt.h>
#else
#include <hsakmt.h>
#endif

#include <string>
#include <vector>

#include "executor/engines/gpu_memory.hpp"

namespace xferlab::executor::kfd {

using NodeId = HSAuint32;

inline constexpr Bytes kPage = 4 * kKiB;

/// Throws RunError with the call's name, the status and the advice.
void check(HSAKMT_STATUS status, const char* call, const std::string& advice = "");
/// For calls made while tearing down, where nothing more can be done.
void warn_unless_ok(HSAKMT_STATUS status, const char* call);

struct GpuNode {
  NodeId id = 0;
  HsaNodeProperties properties{};
  NodeId nearest_cpu = 0;
};

/// What hsakmt sets aside, in host memory, for the state of every compute unit.
Bytes save_area_bytes(const HsaNodeProperties& properties);

/// /dev/kfd, held open, and the GPUs that this process may use.
class Connection {
 public:
  Connection();

  [[nodiscard]] const std::vector<GpuNode>& gpus() const { return gpus_; }
  [[nodiscard]] std::string version() const;
  /// Whether both the library and the kernel can put a queue on a given engine.
  [[nodiscard]] bool chooses_engines() const;
  /// Releasing the topology is not counted, so it would pull it from under a runtime that shares this library.
  void leave_topology_to_hip() { static_cast<void>(topology_.release()); }

 private:
  using Hold = std::unique_ptr<Connection, void (*)(Connection*)>;

  Hold open_{nullptr, nullptr};
  Hold topology_{nullptr, nullptr};
  HsaVersionInfo version_{};
  std::vector<GpuNode> gpus_;
};

/// `uncached` is VRAM that the host reaches too, for the rings that kernels write and their words.
enum class Heap : std::uint8_t { vram, host, ring, uncached };

/// Memory that exactly `users` can reach. `owner` holds VRAM, and a ring lies near it.
Allocation allocate(Heap heap, const GpuNode& owner, Bytes bytes, std::vector<NodeId> users);

}  // namespace xferlab::executor::kfd
