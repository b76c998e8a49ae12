#include "planner/engine_choice.hpp"

#include <algorithm>

namespace xferlab {
namespace {

/// The engine that the ends call for, if they are on several nodes or name a NIC.
EngineKind network_engine(const Plan& plan, const Transfer& transfer, bool has_nics) {
  const Device first = plan.place_of((transfer.from.empty() ? transfer.to : transfer.from).front()).device;
  EngineKind engine = EngineKind::automatic;
  for (const auto* side : {&transfer.from, &transfer.to}) {
    for (const auto& span : *side) {
      const Place& place = plan.place_of(span);
      if (place.nic) return EngineKind::nic;
      if (place.device.node != first.node) engine = has_nics ? EngineKind::nic : EngineKind::mpi;
    }
  }
  return engine;
}

Device choose_device(const Plan& plan, const Transfer& transfer) {
  const Request& request = transfer.request;
  if (const auto* device = std::get_if<Device>(&request.by)) return *device;
  const bool pulls = request.by == Doer(Side::destination);
  std::vector<Device> ends;
  for (const auto& span : pulls ? transfer.to : transfer.from) ends.push_back(plan.place_of(span).device);
  for (const auto& span : pulls ? transfer.from : transfer.to) ends.push_back(plan.place_of(span).device);
  if (request.by != Doer(Side::automatic) || crosses_nodes(transfer.carrier.engine)) return ends.front();

  const bool wants_gpu = request.engine != EngineKind::cpu;
  if (const auto found = std::ranges::find(ends, wants_gpu, &Device::is_gpu); found != ends.end()) return *found;
  if (request.engine == EngineKind::automatic) return ends.front();
  return {wants_gpu ? DeviceKind::gpu : DeviceKind::host, 0, ends.front().node};
}

EngineKind default_engine(Device device, const Topology& topology) {
  if (!device.is_gpu()) return EngineKind::cpu;
  if (!topology.has(device)) device = gpu(0);
  return topology.has(device) ? topology.gpu_info(device).default_engine : EngineKind::automatic;
}

}  // namespace

void choose_engines(Plan& plan, const Topology& topology) {
  // If any node has a NIC, one that lacks it must not get by on MPI.
  const bool has_nics = topology.offers(EngineKind::nic) || !topology.offers(EngineKind::mpi);
  for (auto& transfer : plan.transfers) {
    Carrier& carrier = transfer.carrier;
    carrier.engine = transfer.request.engine;
    if (carrier.engine == EngineKind::automatic) carrier.engine = network_engine(plan, transfer, has_nics);
    carrier.by = choose_device(plan, transfer);
    if (carrier.engine == EngineKind::automatic) carrier.engine = default_engine(carrier.by, topology);
    carrier.sync = transfer.request.sync;
    if (carrier.sync != SyncKind::automatic || !topology.has(carrier.by)) continue;
    const EngineOffers& offers = topology.engines_of(carrier.by);
    if (const auto offer = offers.find(carrier.engine); offer != offers.end())
      carrier.sync = offer->second.syncs.front();
  }
}

}  // namespace xferlab
