#include "machine/open_machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "executor/engines/catalog.hpp"
#include "machine/boards.hpp"
#include "machine/described_machine.hpp"
#include "machine/fabric/chips.hpp"
#include "machine/local_machine.hpp"
#include "machine/sim/simulated_machine.hpp"
#include "parser/documents/file_kinds.hpp"
#include "parser/machine_file.hpp"

namespace xferlab::machine {
namespace {

/// A topology with nothing behind it.
class SavedMachine final : public Machine {
 public:
  explicit SavedMachine(Topology topology) : topology_(std::move(topology)) {}

  [[nodiscard]] const Topology& topology() const override { return topology_; }
  Memory& memory() override { refuse(); }
  executor::Clock& clock() override { refuse(); }
  executor::Engine& engine(EngineKind /*kind*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw RunError("nothing can run on a topology alone"); }

  Topology topology_;
};

/// The faults of one node of a fleet, or of all of a cluster's. Those that name no node are on every one.
Simulation simulation_of(const parser::MachineFile& file, Topology& topology, Instance instance) {
  Simulation simulation = file.simulation;
  simulation.seed += instance.node;
  for (const Fault& fault : simulation.faults) {
    const auto node = std::max(fault.from.value_or(Device{}).node, fault.to.value_or(Device{}).node);
    if (node >= std::max(instance.nodes, file.nodes))
      topology.warnings.push_back(fmt::format("{}: warning: this fault has no effect, since the job has no {}",
                                              to_string(fault.where), node_name(node.value_or(0))));
  }
  const auto is_elsewhere = [&](const std::optional<Device>& end) {
    return file.nodes == 1 && end && end->node.value_or(instance.node) != instance.node;
  };
  std::erase_if(simulation.faults,
                [&](const Fault& fault) { return is_elsewhere(fault.from) || is_elsewhere(fault.to); });
  for (auto& fault : simulation.faults) {
    for (auto* end : {&fault.from, &fault.to}) {
      const Device device = end->value_or(host(0)).local();
      if (!topology.has(device))
        throw InputError(fault.where, fmt::format("{} has no {}", topology.name, to_string(device)));
      if (*end && file.nodes == 1) *end = device;
    }
  }
  return simulation;
}

std::unique_ptr<Machine> open_simulated(Topology topology, const parser::MachineFile& file,
                                        const parser::Source& source, Instance instance) {
  topology.file = source;
  Simulation simulation = simulation_of(file, topology, instance);
  if (source)
    topology.environment.insert(topology.environment.end(),
                                {{"machine_file", source->name}, {"seed", simulation.seed}});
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
  for (const auto& [name, cost] : kCostNames) {
    if (simulation.costs.*cost != 0)
      topology.environment.push_back({std::string("model_") + name, simulation.costs.*cost});
  }
  return sim::simulate(std::move(topology), simulation, {}, file.nodes);
}

/// It runs if its GPUs are whole ones of a model that is simulated.
std::unique_ptr<Machine> open_saved(const std::filesystem::path& folder, Instance instance) {
  Topology topology = saved_kfd_machine(folder);
  const parser::Board* board = topology.gpus.empty() ? nullptr : board_of(topology.gpus.front());
  const auto is_modelled = [board](const GpuInfo& info) {
    return board_of(info) == board && !chip_of(info).name.empty();
  };
  if (board != nullptr && std::ranges::all_of(topology.gpus, is_modelled))
    return open_simulated(std::move(topology), {board, parser::board_model(*board)}, nullptr, instance);
  topology.plan_only = true;
  executor::offer_engines(
      topology, {.on_paper = true, .limit = "a saved topology of these GPUs describes only their copy engines"});
  return std::make_unique<SavedMachine>(std::move(topology));
}

}  // namespace

std::unique_ptr<Machine> open_machine(const parser::Source& source, Instance instance) {
  return open_machine(parser::read_machine_file(source), source, instance);
}

std::unique_ptr<Machine> open_machine(parser::MachineFile file, const parser::Source& source, Instance instance) {
  Topology topology = described_machine(file);
  if (const auto& grace = file.base->grace; grace && std::ranges::any_of(topology.gpus, is_joined_to_grace))
    parser::set_costs(file.simulation, *grace, file.given_costs);
  return open_simulated(std::move(topology), file, source, instance);
}

std::unique_ptr<Machine> open_machine(const std::string& name, Instance instance) {
  if (folded(name) == "local") return open_local_machine();
  if (const parser::Board* board = parser::hardware().find_board(name))
    return open_simulated(board_machine(*board), {board, parser::board_model(*board)}, nullptr, instance);
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) return open_saved(name, instance);
  if (std::filesystem::exists(name, ignored)) {
    const parser::Source source = parser::read_source(name);
    return parser::read_expecting({parser::FileRole::machine}, name, source->text,
                                  [&] { return open_machine(source, instance); });
  }
  std::vector<std::string> names = parser::hardware().board_names();
  names.emplace_back("local");
  throw InputError(fmt::format("--machine: there is no machine, file or folder '{}'{}", name, suggestion(name, names)));
}

}  // namespace xferlab::machine
