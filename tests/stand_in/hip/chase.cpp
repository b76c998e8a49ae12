// The chase kernel's entry point, on the host.

#include <atomic>
#include <cstring>

#include "executor/engines/gpu/vendor/kernels.hpp"
#include "machine/machine.hpp"
#include "stand_in/hip/runtime.hpp"
#include "support/namespaces.hpp"

namespace xferlab::executor::vendor {

void launch_chase(RawStream stream, const ChaseLaunch& launch) {
  auto& hip = stand_in::Hip::only();
  const std::scoped_lock lock(hip.mutex);
  if (!hip.may_launch(stream, {pointer_to(launch.start), launch.trail})) return;
  stream->work.emplace_back([launch] {
    if (launch.gate != nullptr && std::atomic_ref(*pointer_to<std::uint32_t>(address_of(launch.gate))) < launch.epoch)
      return false;
    ChaseTrail& trail = *launch.trail;
    if (launch.leg == 0) trail = {launch.start, 0, 0};
    const auto begin = std::chrono::steady_clock::now();
    for (std::uint64_t left = launch.loads; left != 0; --left) {
      std::memcpy(&trail.at, pointer_to(trail.at), sizeof trail.at);
      trail.sum += trail.at - launch.start;
    }
    trail.ticks += static_cast<std::uint64_t>((std::chrono::steady_clock::now() - begin).count());
    if (launch.leg + 1 != launch.legs) return true;
    std::atomic_ref(*launch.ticks) = trail.ticks;
    std::atomic_ref(*launch.checksum) = static_cast<std::uint32_t>(trail.sum / launch.line_bytes);
    std::atomic_ref(*launch.signal) = launch.epoch;
    return true;
  });
}

}  // namespace xferlab::executor::vendor
