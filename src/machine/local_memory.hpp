#pragma once

#include "executor/engines/catalog.hpp"
#include "executor/engines/numa.hpp"
#include "executor/engines/sdma/driver.hpp"
#include "machine/gpu_test_data.hpp"
#include "machine/machine.hpp"
#include "machine/spare_pages.hpp"

namespace xferlab::machine {

/// For AMD GPUs without HIP: the host makes and checks the data, and the driver copies them.
std::unique_ptr<GpuTestData> staged_test_data(executor::KfdDriver& driver);

/// Host memory is pinned where a GPU takes part in the program or a place asks for it, and pageable otherwise.
class LocalMemory final : public Memory {
 public:
  /// `gpus` and `gpu_data` are null on a machine without GPUs. One of `engines` may provide buffers.
  LocalMemory(const Topology& topology, const executor::Numa& numa, executor::GpuMemory* gpus, GpuTestData* gpu_data,
              const executor::Engines* engines = nullptr)
      : topology_(&topology), numa_(&numa), gpus_(gpus), gpu_data_(gpu_data), engines_(engines) {}

  std::unique_ptr<TestBuffers> allocate(const Program& program) override;

 private:
  const Topology* topology_;
  const executor::Numa* numa_;
  executor::GpuMemory* gpus_;
  GpuTestData* gpu_data_;
  const executor::Engines* engines_;
  SparePages spare_pages_;
};

}  // namespace xferlab::machine
