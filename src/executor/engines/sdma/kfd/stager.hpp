#pragma once

#include <memory>

#include "executor/engines/sdma/kfd/queues.hpp"

namespace xferlab::executor::kfd {

/// Fills and checks one GPU's VRAM through a host buffer and a queue of its own, for machines without HIP's kernels.
class Stager {
 public:
  Stager(const GpuNode& node, QueueMaker& queues);
  ~Stager();
  Stager(const Stager&) = delete;
  Stager& operator=(const Stager&) = delete;

  void fill(std::byte* base, const Extent& extent);
  std::optional<Damage> verify(const std::byte* base, const Extent& extent);
  /// Whether a copy never finished, so that the engine may yet touch the memory that it was given.
  [[nodiscard]] bool hung() const { return hung_; }

 private:
  void copy(const std::byte* from, const std::byte* to, Bytes bytes);

  Dialect dialect_;
  Allocation bounce_;  // followed by the signal
  std::unique_ptr<SdmaQueue> queue_;
  sdma::Ring ring_;
  sdma::Word copies_ = 0;
  bool hung_ = false;
};

}  // namespace xferlab::executor::kfd
