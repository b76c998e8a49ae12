#include "planner/queues.hpp"

#include <map>

#include "executor/executor.hpp"
#include "executor/lowering.hpp"
#include "executor/receivers.hpp"
#include "planner/affinity.hpp"
#include "planner/probes.hpp"
#include "planner/routes.hpp"

namespace xferlab {

void build_queues(Plan& plan, const Settings& settings, const Topology& topology) {
  Affinity affinity(topology, settings.engine_map);
  std::map<Carrier, std::map<std::optional<Route>, std::vector<Leg>>> legs;
  for (TransferId id = 0; id < plan.transfers.size(); ++id) {
    const Transfer& transfer = plan.transfers[id];
    auto& own = legs[transfer.carrier];
    if (transfer.to.empty()) own[std::nullopt].push_back({id, std::nullopt, std::nullopt});
    for (const auto& to : transfer.to) {
      const auto route =
          crosses_nodes(transfer.carrier.engine) ? std::optional(route_for(plan, id, to, topology)) : std::nullopt;
      own[route].push_back({id, to, route ? route->nic : affinity.engine_for(plan, transfer, to)});
    }
  }

  plan.queues.reserve(plan.transfers.size());
  for (const auto& [carrier, routes] : legs) {
    const Capabilities capabilities =
        probed_capabilities(topology.engines_of(carrier.by).at(carrier.engine), settings.probe);
    std::size_t turn = 0;
    for (const auto& [route, own] : routes) {
      for (auto& queue : executor_queues({plan, own, capabilities})) {
        if (!carrier.engine_ids.empty()) queue.engine_id = carrier.engine_ids[turn++ % carrier.engine_ids.size()];
        if (settings.issuer == Issuer::gpu) queue.channel_engines = affinity.channel_engines(plan, queue);
        if (route) queue.far = route->far;
        plan.queues.push_back(std::move(queue));
      }
    }
  }
  legs.clear();
  if (plan.queues.size() < plan.transfers.size()) plan.queues.shrink_to_fit();
  if (settings.protocol == Protocol::ll128) add_receivers(plan);
  lower(plan, settings, topology);
}

}  // namespace xferlab
