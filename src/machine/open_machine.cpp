#include "machine/open_machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/catalog.hpp"
#include "machine/boards.hpp"
#include "machine/kfd_gpus.hpp"
#include "machine/local_machine.hpp"
#include "parser/machine_file.hpp"
#include "sim/simulated_machine.hpp"

namespace xferlab {
namespace {

/// A topology with nothing behind it.
class SavedMachine final : public Machine {
 public:
  explicit SavedMachine(Topology topology) : topology_(std::move(topology)) {}

  [[nodiscard]] const Topology& topology() const override { return topology_; }
  Memory& memory() override { refuse(); }
  Clock& clock() override { refuse(); }
  Engine& engine(EngineKind /*kind*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw RunError("nothing can run on a topology alone"); }

  Topology topology_;
};

std::unique_ptr<Machine> open_saved(const std::filesystem::path& folder) {
  std::vector<std::uint64_t> unreadable;
  Topology topology = kfd_machine(read_kfd_topology(folder, folder / "pci", &unreadable));
  if (!unreadable.empty())
    topology.environment.push_back(
        {"unreadable nodes", fmt::format("{}; later GPUs are renumbered", fmt::join(unreadable, ", "))});
  topology.name = folder.string();
  topology.plan_only = true;
  offer_engines(topology, {.on_paper = true, .limit = "a saved topology describes only the sdma engine"});
  return std::make_unique<SavedMachine>(std::move(topology));
}

/// The faults of one node. Those that name no node are on every one.
Simulation simulation_of(Simulation simulation, const Topology& topology, std::size_t node) {
  simulation.seed += node;
  std::erase_if(simulation.faults, [node](const Fault& fault) {
    return (fault.from && fault.from->node.value_or(node) != node) ||
           (fault.to && fault.to->node.value_or(node) != node);
  });
  for (auto& fault : simulation.faults) {
    for (auto* end : {&fault.from, &fault.to}) {
      const Device device = end->value_or(host(0)).local();
      if (!topology.has(device))
        throw InputError(fault.where, fmt::format("{} has no {}", topology.name, to_string(device)));
      if (*end) *end = device;
    }
  }
  return simulation;
}

/// Copies of a board, with a NIC beside each GPU. There is no model of a network, so it is only for planning.
std::unique_ptr<Machine> open_paper_cluster(Topology node, std::size_t count) {
  for (auto& info : node.gpus) {
    info.near_nics = {node.nics.size()};
    node.hosts.at(info.nearest_host.value_or(0)).near_nics.push_back(node.nics.size());
    node.nics.push_back({"simulated", "", "RoCE", 1, "", kGiB, info.nearest_host, ""});
  }
  for (auto& info : node.hosts) {
    if (info.near_nics.empty()) info.near_nics = {0};
  }
  offer_engines(node, {.on_paper = true, .limit = sim::kSimulationLimit});
  Topology cluster = join_nodes(std::vector(count, node));
  cluster.plan_only = true;
  return std::make_unique<SavedMachine>(std::move(cluster));
}

std::unique_ptr<Machine> open_simulated(const MachineFile& file, const Source& source, Instance instance) {
  Topology topology = kfd_machine(board_topology(file.base));
  topology.name = name_of(file.base);
  topology.file = source;
  topology.simulated = true;
  if (file.nodes > 1) return open_paper_cluster(std::move(topology), file.nodes);
  for (const Fault& fault : file.simulation.faults) {
    const auto node = std::max(fault.from.value_or(Device{}).node, fault.to.value_or(Device{}).node);
    if (node >= instance.nodes)
      topology.warnings.push_back(fmt::format("{}: warning: this fault has no effect, since the job has no {}",
                                              to_string(fault.where), node_name(node.value_or(0))));
  }
  Simulation simulation = simulation_of(file.simulation, topology, instance.node);
  if (source) topology.environment = {{"machine_file", source->name}, {"seed", simulation.seed}};
  // Scrambled, so that the processes of runs with neighbouring seeds share no draws.
  if (instance.process != 0) simulation.seed = scramble(scramble(simulation.seed) + instance.process);
  const Noise& noise = simulation.noise;
  topology.drift = noise.process;
  if (noise.sample + noise.round + noise.process > 0) {
    topology.environment.push_back(
        {"noise", fmt::format("sample {}, round {}, process {}", noise.sample, noise.round, noise.process)});
  }
  if (!simulation.faults.empty())
    topology.environment.push_back({"faults", fmt::format("{} in {}", simulation.faults.size(), source->name)});
  for (const auto& [name, member] : kCostNames)
    topology.environment.push_back({std::string("model_") + name, simulation.costs.*member});
  return sim::simulate(std::move(topology), simulation);
}

}  // namespace

std::unique_ptr<Machine> open_machine(const std::string& name, Instance instance) {
  if (folded(name) == "local") return open_local_machine();
  if (const auto board = keyword_value<Board>(name)) {
    MachineFile file{*board, {}};
    file.simulation.costs = board_costs(*board);
    return open_simulated(file, nullptr, instance);
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) return open_saved(name);
  if (std::filesystem::exists(name, ignored)) {
    const Source source = read_source(name);
    return open_simulated(read_machine_file(source, board_costs), source, instance);
  }
  std::vector<std::string> names = all_words<Board>();
  names.emplace_back("local");
  throw InputError(fmt::format("--machine: there is no machine, file or folder '{}'{}", name, suggestion(name, names)));
}

}  // namespace xferlab
