#include "planner/queues.hpp"

#include <map>

#include "executor/executor.hpp"
#include "executor/lowering.hpp"

namespace xferlab {

void build_queues(Plan& plan, const Settings& settings, const Topology& topology) {
  std::map<Carrier, std::vector<Leg>> legs;
  for (TransferId id = 0; id < plan.transfers.size(); ++id) {
    const Transfer& transfer = plan.transfers[id];
    auto& own = legs[transfer.carrier];
    if (transfer.to.empty()) own.push_back({id, std::nullopt, std::nullopt});
    for (const auto& to : transfer.to) own.push_back({id, to, std::nullopt});
  }
  for (const auto& [carrier, own] : legs) {
    std::size_t turn = 0;
    for (auto& queue : executor_queues({plan, own, topology.engines_of(carrier.by).at(carrier.engine)})) {
      if (!carrier.engine_ids.empty()) queue.engine_id = carrier.engine_ids[turn++ % carrier.engine_ids.size()];
      plan.queues.push_back(std::move(queue));
    }
  }
  lower(plan, settings, topology);
}

}  // namespace xferlab
