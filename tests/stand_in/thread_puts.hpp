#pragma once

#include "executor/engines/gpu_memory.hpp"
#include "executor/engines/sdma/put_runner.hpp"
#include "support/namespaces.hpp"

namespace xferlab::testing {

/// Runs the shared producer on host threads, one for each issuer.
class ThreadPuts final : public PutRunner {
 public:
  explicit ThreadPuts(std::function<Allocation(Device, Bytes)> uncached) : uncached_(std::move(uncached)) {}
  std::unique_ptr<PutKernel> open(Device device, Bytes word_bytes) override;

 private:
  std::function<Allocation(Device, Bytes)> uncached_;
};

}  // namespace xferlab::testing
