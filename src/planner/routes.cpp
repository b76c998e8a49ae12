#include "planner/routes.hpp"

#include <fmt/format.h>

namespace xferlab {
namespace {

const NicInfo& require_nic(Device owner, std::size_t nic, const Topology& topology) {
  const auto& nics = topology.node_of(owner).nics;
  if (nic >= nics.size())
    throw Unsupported(
        fmt::format("there is no {}: that machine has {}", nic_name(nic, owner.node), counted(nics.size(), "NIC")));
  // An error and not merely unsupported, or a test would pass with one of its links dead.
  if (!nics[nic].problem.empty())
    throw RunError(
        fmt::format("{} ({}) cannot be used: {}", nic_name(nic, owner.node), nics[nic].name, nics[nic].problem));
  return nics[nic];
}

std::size_t nearest_nic(Device device, const Topology& topology) {
  for (const std::size_t dead : topology.dead_nics(device)) {
    if (!topology.nodes.empty() && !topology.is_spare_nic(dead)) return dead;  // a fault, which must fail the case
  }
  return topology.near_nics(device).front();
}

}  // namespace

Route route_for(const Plan& plan, TransferId id, const Span& to, const Topology& topology) {
  const Transfer& transfer = plan.transfers[id];
  const Carrier& carrier = transfer.carrier;
  const Place& source = plan.place_of(transfer.from.front());
  const Place& destination = plan.place_of(to);
  const bool reads = transfer.request.by == Doer(Side::destination) || carrier.by.node != source.device.node ||
                     (carrier.by == destination.device && carrier.by != source.device);
  const Place& own = reads ? destination : source;
  const Place& far = reads ? source : destination;
  const auto refuse = [&](const std::string& lack) {
    return Unsupported(fmt::format("engine {} {}, for {}", name_of(carrier.engine), lack, describe_transfer(plan, id)));
  };
  if (own.device.node != carrier.by.node)
    throw refuse(fmt::format("of {} is on the node of neither end", to_string(carrier.by)));
  if (!topology.engines_of(far.device).contains(carrier.engine)) {
    throw RunError(fmt::format("engine {} is not available for {}: {}", name_of(carrier.engine), to_string(far.device),
                               topology.node_of(far.device).why_missing(carrier.engine)));
  }
  Route route{std::nullopt, {far.device.node, 0, reads}};
  if (carrier.engine == EngineKind::mpi) {
    if (reads) throw refuse("only sends from the source");
    if (source.device.is_gpu() || destination.device.is_gpu()) throw refuse("moves only host memory");
    if (source.nic || destination.nic) throw refuse("cannot be told which NIC to use");
    return route;
  }

  route.far.nic = carrier.peer_engine_id.value_or(far.nic.value_or(nearest_nic(far.device, topology)));
  const NicInfo& far_nic = require_nic(far.device, route.far.nic, topology);
  const auto require_pair = [&](std::size_t nic) {
    if (own.nic.value_or(nic) != nic || far.nic.value_or(route.far.nic) != route.far.nic)
      throw refuse("is given one NIC by a place and another by a setting");
    const NicInfo& own_nic = require_nic(carrier.by, nic, topology);
    if (own_nic.transport == far_nic.transport) return;
    throw refuse(fmt::format("cannot join {} ({}) to {} ({})", nic_name(nic, carrier.by.node), own_nic.transport,
                             nic_name(route.far.nic, far.device.node), far_nic.transport));
  };
  for (const std::size_t nic : carrier.engine_ids) require_pair(nic);
  if (!carrier.engine_ids.empty()) return route;
  route.nic = own.nic.value_or(nearest_nic(carrier.by, topology));
  require_pair(*route.nic);
  return route;
}

}  // namespace xferlab
