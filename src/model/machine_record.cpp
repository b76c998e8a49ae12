#include "model/machine_record.hpp"

namespace xferlab {
namespace {

void add_devices(const Topology& machine, std::optional<std::size_t> node, MachineRecord& record) {
  const auto name = [node](const char* kind, std::size_t index) {
    return Field{"name", node_prefix(node) + kind + std::to_string(index)};
  };
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    const GpuInfo& info = machine.gpus[i];
    record.gpus.push_back({name("gpu", i),
                           {"model", info.model},
                           {"arch", info.arch},
                           {"pci_address", info.pci_address},
                           {"clock_mhz", info.clock_mhz},
                           {"memory_clock_mhz", info.memory_clock_mhz}});
  }
  for (std::size_t i = 0; i < machine.hosts.size(); ++i)
    record.hosts.push_back({name("host", i), {"cores", machine.hosts[i].cores}});
  for (std::size_t i = 0; i < machine.nics.size(); ++i) {
    const NicInfo& info = machine.nics[i];
    record.nics.push_back(
        {name("nic", i), {"device", info.name}, {"transport", info.transport}, {"pci_address", info.pci_address}});
  }
}

}  // namespace

MachineRecord record_machine(const Topology& topology) {
  MachineRecord record{topology.name, topology.simulated, {}, {}, topology.environment};
  for (std::size_t node = 0; node < topology.members().size(); ++node)
    add_devices(topology.members()[node], topology.node_label(node), record);
  for (const auto& node : topology.nodes) {
    auto& fields =
        record.nodes.emplace_back(std::vector<Field>{{"name", "node" + std::to_string(record.nodes.size())}});
    fields.insert(fields.end(), node.environment.begin(), node.environment.end());
  }
  return record;
}

}  // namespace xferlab
