#pragma once

#include "engine/cpu/numa.hpp"
#include "engine/host_clock.hpp"

namespace xferlab {

/// Pinned threads on the queue's NUMA node. They are spinning before the clock starts, so a time covers handing the
/// commands over, the copies and the signal, and no thread's start or wake-up.
class CpuEngine final : public Engine {
 public:
  CpuEngine(const Numa& numa, HostClock& clock) : numa_(&numa), clock_(&clock) {}

  static Capabilities capabilities();
  std::unique_ptr<QueueSet> prepare(const RoundContext& round) override;

 private:
  const Numa* numa_;
  HostClock* clock_;
};

}  // namespace xferlab
