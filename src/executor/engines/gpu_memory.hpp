#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "executor/platform.hpp"
#include "model/content.hpp"

namespace xferlab::executor {

using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Memory that GPUs can use, from whichever driver owns them.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  /// Lets one GPU use another's memory. Called before that memory is allocated.
  virtual void connect(Device user, Device owner) = 0;
  /// GPU memory, or pinned host memory placed by the calling thread's NUMA policy. Every GPU gets `coherent` host
  /// memory, which signals live in.
  virtual Allocation allocate(const Place& place, Bytes bytes) = 0;

  // `base` is an allocation in GPU memory. A fill may run on until finish_fills().
  virtual void fill(Device device, std::byte* base, const Extent& extent) = 0;
  virtual void finish_fills(Device device) = 0;
  virtual std::optional<Damage> verify(Device device, const std::byte* base, const Extent& extent) = 0;
  using Extents = std::span<const std::pair<const std::byte*, const Extent*>>;
  /// See TestBuffers::known_intact. Each extent comes with its `base`.
  virtual bool known_intact(Device /*device*/, Extents /*extents*/) { return false; }
  virtual std::optional<DmaBuf> export_memory(Device /*device*/, std::byte* /*base*/, Bytes /*bytes*/) {
    return std::nullopt;
  }
  /// Replaces all that the GPU's caches hold.
  virtual void evict(Device /*device*/) { throw Unsupported("emptying a GPU's caches needs HIP or CUDA"); }
};

}  // namespace xferlab::executor
