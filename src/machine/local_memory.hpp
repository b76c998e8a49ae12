#pragma once

#include "engine/gpu_memory.hpp"
#include "engine/numa.hpp"

namespace xferlab {

/// Host memory is pinned where a GPU takes part in the program or a place asks for it, and pageable otherwise.
class LocalMemory final : public Memory {
 public:
  /// `gpus` is null on a machine without any.
  LocalMemory(const Topology& topology, const Numa& numa, GpuMemory* gpus)
      : topology_(&topology), numa_(&numa), gpus_(gpus) {}

  std::unique_ptr<Workspace> allocate(const Program& program) override;

 private:
  const Topology* topology_;
  const Numa* numa_;
  GpuMemory* gpus_;
};

}  // namespace xferlab
