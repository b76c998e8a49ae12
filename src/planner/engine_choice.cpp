#include "planner/engine_choice.hpp"

#include <algorithm>

namespace xferlab {
namespace {

Device choose_device(const Plan& plan, const Transfer& transfer) {
  const Request& request = transfer.request;
  if (const auto* device = std::get_if<Device>(&request.by)) return *device;
  const bool pulls = request.by == Doer(Side::destination);
  std::vector<Device> ends;
  for (const auto& span : pulls ? transfer.to : transfer.from) ends.push_back(plan.place_of(span).device);
  for (const auto& span : pulls ? transfer.from : transfer.to) ends.push_back(plan.place_of(span).device);
  if (request.by != Doer(Side::automatic)) return ends.front();

  const bool wants_gpu = request.engine != EngineKind::cpu;
  if (const auto found = std::ranges::find(ends, wants_gpu, &Device::is_gpu); found != ends.end()) return *found;
  if (request.engine == EngineKind::automatic) return ends.front();
  return wants_gpu ? gpu(0) : host(0);
}

EngineKind default_engine(Device device, const Topology& topology) {
  if (!device.is_gpu()) return EngineKind::cpu;
  if (topology.gpus.empty()) return EngineKind::automatic;
  return topology.gpus[topology.has(device) ? device.index : 0].default_engine;
}

}  // namespace

void choose_engines(Plan& plan, const Topology& topology) {
  for (auto& transfer : plan.transfers) {
    Carrier& carrier = transfer.carrier;
    carrier.by = choose_device(plan, transfer);
    carrier.engine = transfer.request.engine;
    if (carrier.engine == EngineKind::automatic) carrier.engine = default_engine(carrier.by, topology);
    carrier.sync = transfer.request.sync;
    if (carrier.sync != SyncKind::automatic || !topology.has(carrier.by)) continue;
    const EngineOffers& offers = topology.engines_of(carrier.by);
    if (const auto offer = offers.find(carrier.engine); offer != offers.end())
      carrier.sync = offer->second.syncs.front();
  }
}

}  // namespace xferlab
