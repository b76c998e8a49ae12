#include "planner/queues.hpp"

#include <map>

#include "executor/executor.hpp"
#include "executor/lowering.hpp"
#include "executor/receivers.hpp"
#include "planner/affinity.hpp"
#include "planner/probes.hpp"

namespace xferlab {

void build_queues(Plan& plan, const Settings& settings, const Topology& topology) {
  Affinity affinity(topology, settings.engine_map);
  std::map<Carrier, std::vector<Leg>> legs;
  for (TransferId id = 0; id < plan.transfers.size(); ++id) {
    const Transfer& transfer = plan.transfers[id];
    auto& own = legs[transfer.carrier];
    if (transfer.to.empty()) own.push_back({id, std::nullopt, std::nullopt});
    for (const auto& to : transfer.to) own.push_back({id, to, affinity.engine_for(plan, transfer, to)});
  }

  for (const auto& [carrier, own] : legs) {
    const Capabilities capabilities =
        probed_capabilities(topology.engines_of(carrier.by).at(carrier.engine), settings.probe);
    std::size_t turn = 0;
    for (auto& queue : executor_queues({plan, own, capabilities})) {
      if (!carrier.engine_ids.empty()) queue.engine_id = carrier.engine_ids[turn++ % carrier.engine_ids.size()];
      if (settings.issuer == Issuer::gpu) queue.channel_engines = affinity.channel_engines(plan, queue);
      plan.queues.push_back(std::move(queue));
    }
  }
  if (settings.protocol == Protocol::ll128) add_receivers(plan);
  lower(plan, settings, topology);
}

}  // namespace xferlab
