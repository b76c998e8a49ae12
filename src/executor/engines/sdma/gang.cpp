#include "executor/engines/sdma/gang.hpp"

#include <algorithm>
#include <utility>

namespace xferlab::executor {

std::vector<std::size_t> gang_engines(const Queue& queue, const Dispatch& dispatch, const Topology& topology) {
  const Command& copy = queue.commands.front();
  if (queue.commands.size() != 1 || copy.op != Op::copy || copy.from.size() != 1 || copy.to.size() != 1 ||
      !dispatch.carrier(copy.transfers.front()).engine_ids.empty())
    return {};
  const Device to = dispatch.place_of(copy.to.front()).device;
  const GpuInfo& info = topology.gpu_info(queue.device);
  const Link* link = info.link_to(to == queue.device ? dispatch.place_of(copy.from.front()).device : to);
  const std::size_t pool = info.copy_engines.xgmi_engines;
  const std::size_t first = info.copy_engines.host_engines;
  if (link == nullptr || link->lanes < 2 || queue.engine_id < first) return {};
  std::vector<std::size_t> engines;
  while (engines.size() < std::min(link->lanes, pool))
    engines.push_back(first + (queue.engine_id.value_or(first) - first + engines.size()) % pool);
  // An MI250 has three for four lanes. Engine 0 may be kept for uploads.
  if (engines.size() < link->lanes && first > 1) engines.push_back(first - 1);
  return engines;
}

void split_gangs(std::vector<Queue>& queues) {
  constexpr Bytes kPiece = 4 * kKiB;
  for (Queue& queue : std::exchange(queues, {})) {
    const std::vector<std::size_t> engines = std::exchange(queue.channel_engines, {});
    if (engines.empty()) {
      queues.push_back(std::move(queue));
      continue;
    }
    const Bytes bytes = queue.commands.front().bytes;
    const Bytes share = round_up(divide_up(bytes, engines.size()), kPiece);
    for (Bytes done = 0; done < bytes; done += share) {
      queues.emplace_back(queue).engine_id = engines[done / share];
      Command& piece = queues.back().commands.front();
      piece.bytes = std::min(share, bytes - done);
      piece.from.front().offset += done;
      piece.to.front().offset += done;
    }
  }
}

}  // namespace xferlab::executor
