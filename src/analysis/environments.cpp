#include "analysis/environments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace xferlab::analysis {
namespace {

std::map<std::string, std::set<std::string>> facts_of(std::span<const NamedResults> runs) {
  std::map<std::string, std::set<std::string>> facts;
  for (const auto& [name, run] : runs) {
    const MachineRecord& machine = run.machine;
    facts["machine"].insert(machine.name);
    facts["simulated"].insert(to_string(Value(machine.simulated)));
    facts["xferlab"].insert(run.program_version);
    facts["nodes"].insert(std::to_string(std::max<std::size_t>(1, machine.nodes.size())));
    facts["gpus"].insert(std::to_string(machine.gpus.size()));
    facts["hosts"].insert(std::to_string(machine.hosts.size()));
    for (const auto& [kind, devices] : {std::pair("gpu_", &machine.gpus), std::pair("host_", &machine.hosts),
                                        std::pair("nic_", &machine.nics), std::pair("", &machine.nodes)}) {
      for (const auto& device : *devices) {
        for (const auto& field : device) {
          if (field.name != "name") facts[kind + field.name].insert(to_string(field.value));
        }
      }
    }
    for (const auto& field : machine.environment) facts[field.name].insert(to_string(field.value));
  }
  return facts;
}

}  // namespace

std::vector<EnvironmentDifference> environment_differences(std::span<const NamedResults> a,
                                                           std::span<const NamedResults> b) {
  auto ours = facts_of(a);
  auto theirs = facts_of(b);
  for (const auto& entry : theirs) ours.try_emplace(entry.first);
  const auto listed = [](const std::set<std::string>& values) {
    return values.empty() ? "none" : fmt::format("{}", fmt::join(values, ", "));
  };
  std::vector<EnvironmentDifference> differences;
  for (const auto& [name, values] : ours) {
    if (values != theirs[name]) differences.push_back({name, listed(values), listed(theirs[name])});
  }
  return differences;
}

std::string origin_of(const MachineRecord& machine) {
  std::set<std::string> hosts{machine.hostname()};
  for (const auto& node : machine.nodes) hosts.insert(to_string(field_value(node, "hostname")));
  hosts.erase("");
  const std::string kind = machine.simulated ? "simulated " + machine.name : "";
  if (hosts.empty()) return kind.empty() ? "an unnamed host" : kind;
  return fmt::format("{}host{} {}", kind.empty() ? "" : kind + " on ", hosts.size() == 1 ? "" : "s",
                     fmt::join(hosts, ", "));
}

std::optional<double> known_drift(std::span<const NamedResults> runs) {
  double most = 0;
  for (const auto& run : runs) {
    const auto& drift = run.results.machine.drift;
    if (!drift) return std::nullopt;
    most = std::max(most, *drift);
  }
  return most;
}

}  // namespace xferlab::analysis
