#pragma once

#include "executor/engines/catalog.hpp"
#include "executor/engines/gpu_memory.hpp"
#include "executor/engines/numa.hpp"
#include "machine/machine.hpp"

namespace xferlab::machine {

/// Host memory is pinned where a GPU takes part in the program or a place asks for it, and pageable otherwise.
class LocalMemory final : public Memory {
 public:
  /// `gpus` is null on a machine without any. One of `engines` may provide buffers.
  LocalMemory(const Topology& topology, const executor::Numa& numa, executor::GpuMemory* gpus,
              const executor::Engines* engines = nullptr)
      : topology_(&topology), numa_(&numa), gpus_(gpus), engines_(engines) {}

  std::unique_ptr<TestBuffers> allocate(const Program& program) override;

 private:
  const Topology* topology_;
  const executor::Numa* numa_;
  executor::GpuMemory* gpus_;
  const executor::Engines* engines_;
};

}  // namespace xferlab::machine
