#include "machine/open_machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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
  [[noreturn]] static void refuse() { throw RunError("nothing can run on a saved topology"); }

  Topology topology_;
};

void offer_only_sdma(Topology& topology, const std::string& reason) {
  for (const auto& keyword : keywords(EngineKind{})) topology.missing_engines.try_emplace(keyword.value, reason);
}

std::unique_ptr<Machine> open_saved(const std::filesystem::path& folder) {
  std::vector<std::uint64_t> unreadable;
  Topology topology = kfd_machine(read_kfd_topology(folder, folder / "pci", &unreadable));
  if (!unreadable.empty())
    topology.environment.push_back(
        {"unreadable nodes", fmt::format("{}; later GPUs are renumbered", fmt::join(unreadable, ", "))});
  topology.name = folder.string();
  topology.plan_only = true;
  offer_only_sdma(topology, "a saved topology describes only the sdma engine");
  return std::make_unique<SavedMachine>(std::move(topology));
}

void require_real_links(const Simulation& simulation, const Topology& topology) {
  for (const auto& fault : simulation.faults) {
    for (const auto& end : {fault.from, fault.to}) {
      if (end && !topology.has(*end))
        throw InputError(fault.where, fmt::format("{} has no {}", topology.name, to_string(*end)));
    }
  }
}

std::unique_ptr<Machine> open_simulated(const MachineFile& file, const Source& source) {
  const Simulation& simulation = file.simulation;
  Topology topology = kfd_machine(board_topology(file.base));
  topology.name = name_of(file.base);
  topology.file = source;
  topology.simulated = true;
  offer_only_sdma(topology, "a simulated machine has only the sdma engine");
  require_real_links(simulation, topology);
  if (source) topology.environment = {{"machine_file", source->name}, {"seed", simulation.seed}};
  const Noise& noise = simulation.noise;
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

std::unique_ptr<Machine> open_machine(const std::string& name) {
  if (folded(name) == "local") return open_local_machine();
  if (const auto board = keyword_value<Board>(name)) {
    MachineFile file{*board, {}};
    file.simulation.costs = board_costs(*board);
    return open_simulated(file, nullptr);
  }
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) return open_saved(name);
  if (std::filesystem::exists(name, ignored)) {
    const Source source = read_source(name);
    return open_simulated(read_machine_file(source, board_costs), source);
  }
  std::vector<std::string> names = all_words<Board>();
  names.emplace_back("local");
  throw InputError(fmt::format("--machine: there is no machine, file or folder '{}'{}", name, suggestion(name, names)));
}

}  // namespace xferlab
