#pragma once

#include "engine/gpu/runtime.hpp"

namespace xferlab {

/// The runtime's copy calls, with a stream for each queue. The runtime picks the hardware, which within one GPU is
/// usually a kernel. A time covers the calls (unless prelaunched), the copies and the stream's write of the signal.
class DmaEngine final : public Engine {
 public:
  explicit DmaEngine(GpuRuntime& runtime) : runtime_(&runtime) {}

  static Capabilities capabilities(const GpuFacts& gpu);
  std::unique_ptr<QueueSet> prepare(const RoundContext& round) override;

 private:
  GpuRuntime* runtime_;
};

}  // namespace xferlab
