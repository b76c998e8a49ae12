#pragma once

#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/sdma/put_runner.hpp"

namespace xferlab::executor {

/// Runs issuers as a kernel.
class KernelPuts final : public PutRunner {
 public:
  /// Gives memory that the host, the GPU's kernels and its copy engines all see without a cache between.
  using Uncached = std::function<Allocation(Device, Bytes)>;

  KernelPuts(GpuRuntime& runtime, Uncached uncached) : runtime_(&runtime), uncached_(std::move(uncached)) {}
  std::unique_ptr<PutKernel> open(Device device, Bytes word_bytes) override;

 private:
  GpuRuntime* runtime_;
  Uncached uncached_;
};

}  // namespace xferlab::executor
