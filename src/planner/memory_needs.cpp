#include "planner/memory_needs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::planner {

std::optional<std::string> memory_shortage(const Program& program, const Fit& fit, const Topology& topology) {
  constexpr Bytes kSaturated = std::numeric_limits<Bytes>::max() / 2;
  std::map<Device, Bytes> needs;
  for (const auto& buffer : program.buffers()) {
    Bytes& need = needs[buffer.place.device];
    need = std::min(kSaturated, need + buffer.guarded_bytes());
  }
  std::map<Device, Bytes> for_queues;
  for (const auto& queue : program.queues) {
    const Bytes bytes = topology.engines_of(queue.device).at(queue.engine).host_bytes_per_queue;
    if (bytes == 0) continue;
    const Device near{DeviceKind::host, topology.gpu_info(queue.device).nearest_host.value_or(0), queue.device.node};
    for_queues[near] += bytes;
    needs[near] += bytes;
  }
  for (const auto& [device, need] : needs) {
    const std::string needed = fmt::format("the buffers {}need {} ({} bytes) on {}",
                                           for_queues.contains(device) ? "and the driver's queues " : "",
                                           format_rough_size(need), need, to_string(device));
    if (const auto available = topology.available_bytes(device); available && need > *available) {
      return fmt::format("{}, and {} ({} bytes) is available", needed, format_rough_size(*available), *available);
    }
    if (device.is_host() && fit.host_limit && need - for_queues[device] > *fit.host_limit) {
      return fmt::format("{}, and 'fit' makes {} available", needed, format_rough_size(*fit.host_limit));
    }
  }
  return std::nullopt;
}

}  // namespace xferlab::planner
