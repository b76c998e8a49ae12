#pragma once

#include "engine/gpu/runtime.hpp"

namespace xferlab {

/// Engines kernel and tdm. One kernel for each GPU runs all of its queues, each on blocks of its own. A time covers the
/// launch (unless prelaunched, when the kernel is already resident and polling), the copies, a system-scope release and
/// the signal.
class KernelEngine final : public Engine {
 public:
  explicit KernelEngine(GpuRuntime& runtime) : runtime_(&runtime) {}

  static Capabilities capabilities(GpuRuntime& runtime, Device device, EngineKind engine);
  std::unique_ptr<QueueSet> prepare(const RoundContext& round) override;

 private:
  GpuRuntime* runtime_;
};

}  // namespace xferlab
