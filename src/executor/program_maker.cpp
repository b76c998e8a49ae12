#include "executor/program_maker.hpp"

#include "executor/capacity.hpp"
#include "executor/delegated_program.hpp"
#include "executor/grouping.hpp"
#include "executor/lowering.hpp"
#include "executor/stamping.hpp"
#include "executor/support.hpp"

namespace xferlab::executor {
namespace {

std::vector<Queue> bare_queues(const Dispatch& dispatch, Offers& offers) {
  std::map<EngineKind, Router> routers;
  std::map<Carrier, std::map<Route, std::vector<Leg>>> legs;
  std::vector<std::map<Route, std::vector<Leg>>*> legs_of_choice;
  for (const auto& choice : dispatch.carrier_choices) {
    routers.try_emplace(choice.carrier.engine);
    legs_of_choice.push_back(&legs[choice.carrier]);
  }
  for (auto& [engine, router] : routers) router = engine->router(dispatch, offers.settings, offers.topology);
  for (TransferId id = 0; id < dispatch.transfers().size(); ++id) {
    const Transfer& transfer = dispatch.transfers()[id];
    const Router& router = routers[dispatch.carrier(id).engine];
    auto& own = *legs_of_choice[dispatch.choice_of[id]];
    if (transfer.to.empty()) own[{}].push_back({id, std::nullopt, std::nullopt});
    for (const auto& to : transfer.to) {
      const Route route = router.route(id, to);
      own[route.far ? route : Route{}].push_back({id, to, route.engine_id});
    }
  }

  std::vector<Queue> queues;
  queues.reserve(dispatch.transfers().size());
  for (const auto& [carrier, routes] : legs) {
    std::size_t turn = 0;
    for (const auto& [route, own] : routes) {
      for (auto& queue : executor_queues({dispatch, own, offers.of(carrier.by, carrier.engine)})) {
        if (!carrier.engine_ids.empty()) queue.engine_id = carrier.engine_ids[turn++ % carrier.engine_ids.size()];
        queue.far = route.far;
        routers[carrier.engine].finish(queue);
        queues.push_back(std::move(queue));
      }
    }
  }
  legs.clear();
  if (queues.size() < dispatch.transfers().size()) queues.shrink_to_fit();
  return queues;
}

Program lowered_program(const Dispatch& dispatch, Offers& offers) {
  Program program{dispatch, {}, bare_queues(dispatch, offers), {}, offers.settings.options, {}, offers.settings.clock};
  for (const EngineKind engine : dispatch.engines()) engine->complete(dispatch, offers.settings, program.queues);
  lower(program, offers);
  return program;
}

}  // namespace

Runnable make_program(const Dispatch& dispatch, const Settings& settings, const Topology& topology) {
  Offers offers(topology, settings);
  require_supported_transfers(dispatch, offers);
  Runnable made{dispatch.delegated ? delegated_program(dispatch, settings) : lowered_program(dispatch, offers)};
  const Program& program = made.program;
  require_supported_queues(program, offers);
  for (const EngineKind engine : dispatch.engines()) engine->check_program(program, topology);
  if (settings.phases) made.stamped = with_timestamps(program, offers);
  require_load(program, settings, topology);
  return made;
}

}  // namespace xferlab::executor
