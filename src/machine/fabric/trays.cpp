#include "machine/fabric/trays.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/engine_rules.hpp"

namespace xferlab::machine {
namespace {

std::size_t tray_of(Device device, const Topology& topology) {
  const std::size_t host = device.is_gpu() ? topology.gpu_info(device).nearest_host.value_or(0) : device.index;
  return topology.node_of(device).hosts.at(host).tray;
}

[[noreturn]] void refuse_other_tray(const std::string& part, Device device) {
  throw OtherTray(fmt::format("{} is in another tray than {}, and the simulator has no model of a way between them",
                              part, to_string(device)));
}

void require_own_nic(std::size_t nic, Device user, const Topology& topology) {
  const Device host{DeviceKind::host, topology.node_of(user).nics.at(nic).nearest_host.value_or(0), user.node};
  if (tray_of(host, topology) != tray_of(user, topology)) refuse_other_tray(nic_name(nic, user.node), user);
}

void require_own_nics(const Program& program, const Queue& queue, const Topology& topology) {
  if (!queue.far || queue.engine->runs_on != RunsOn::nics) return;
  if (queue.engine_id) require_own_nic(*queue.engine_id, queue.device, topology);
  for (const Command& command : queue.commands) {
    for (const Span& span : queue.far->is_source ? command.from : command.to)
      require_own_nic(queue.far->nic, program.place_of(span).device, topology);
  }
}

}  // namespace

void require_ways_between_trays(const Program& program, const Topology& topology) {
  const auto has_trays = [](const Topology& node) { return !node.hosts.empty() && node.hosts.back().tray != 0; };
  if (std::ranges::none_of(topology.members(), has_trays)) return;
  for (const Queue& queue : program.queues) require_own_nics(program, queue, topology);
  for (TransferId id = 0; id < program.transfers().size(); ++id) {
    const Transfer& transfer = program.transfers()[id];
    const Carrier& carrier = program.carrier(id);
    std::vector<Device> devices{carrier.by};
    for (const auto* side : {&transfer.from, &transfer.to}) {
      for (const Span& span : *side) {
        if (const Device end = program.place_of(span).device; !end.is_disk()) devices.push_back(end);
      }
    }
    const auto host = std::ranges::find_if(devices, &Device::is_host);
    if (host == devices.end() || carrier.engine->crosses_nodes) continue;
    for (const Device device : devices) {
      if (tray_of(device, topology) != tray_of(*host, topology)) refuse_other_tray(to_string(*host), device);
    }
  }
}

}  // namespace xferlab::machine
