#pragma once

#include "executor/engines/gpu/runtime.hpp"
#include "machine/placed_extent.hpp"

namespace xferlab::machine {

/// Writes and checks test data in GPU memory.
class GpuTestData {
 public:
  virtual ~GpuTestData() = default;

  /// It may run on until finish_fills().
  virtual void fill(Device device, PlacedExtents extents) = 0;
  virtual void finish_fills(Device /*device*/) {}
  virtual std::optional<ExtentDamage> first_damage(Device device, PlacedExtents extents) = 0;
  /// Replaces all that the GPU's caches hold.
  virtual void evict(Device /*device*/) { throw Unsupported("emptying a GPU's caches needs HIP or CUDA"); }
};

/// The second export of the CUDA and HIP modules. It gives an owning pointer, which must not outlive the runtime.
using OpenGpuTestData = GpuTestData*(executor::GpuRuntime& runtime);
inline constexpr const char* kOpenGpuTestData = "xferlab_open_gpu_test_data";

}  // namespace xferlab::machine
