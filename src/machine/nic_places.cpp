#include "machine/nic_places.hpp"

#include <algorithm>

#include "machine/system_files.hpp"

namespace xferlab {
namespace {

namespace fs = std::filesystem;

/// From the root complex down to the device; empty if it is not on PCI.
std::vector<std::string> pci_path(const fs::path& device) {
  std::error_code missing;
  std::vector<std::string> path;
  for (const auto& part : fs::canonical(device, missing)) {
    const std::string name = part.string();
    if (name.find(':') != std::string::npos && (name.starts_with("pci") || !path.empty())) path.push_back(name);
  }
  return path;
}

using Nics = std::vector<std::size_t>;

/// Those of the candidates that have the highest score.
template <class Score>
Nics best_of(const Nics& candidates, const Score& score) {
  Nics best;
  for (const std::size_t nic : candidates) {
    if (!best.empty() && score(nic) > score(best.front())) best.clear();
    if (best.empty() || score(nic) == score(best.front())) best.push_back(nic);
  }
  return best;
}

fs::path folder_of(const NicInfo& nic, const fs::path& root) { return root / "sys/class/infiniband" / nic.name; }

void choose_among(const Nics& candidates, Topology& topology, const fs::path& root) {
  double fastest = 0;
  for (const auto& nic : topology.nics) fastest = std::max(fastest, nic.gb_per_s().value_or(0));
  // A port that is down reports the slowest rate there is, which says nothing of what it should have.
  const auto rate_of = [fastest](const NicInfo& nic) {
    return nic.problem.empty() ? nic.gb_per_s().value_or(0) : fastest;
  };
  for (std::size_t i = 0; i < topology.hosts.size(); ++i)
    topology.hosts[i].near_nics = best_of(candidates, [&](std::size_t nic) {
      return std::pair(topology.nics[nic].nearest_host == i, rate_of(topology.nics[nic]));
    });

  std::vector<std::vector<std::string>> paths;
  paths.reserve(topology.nics.size());
  for (const auto& nic : topology.nics) paths.push_back(pci_path(folder_of(nic, root) / "device"));
  std::map<Nics, std::size_t> turns;
  for (auto& info : topology.gpus) {
    const auto own = pci_path(root / "sys/bus/pci/devices" / info.pci_address);
    Nics& near = info.near_nics = best_of(candidates, [&](std::size_t nic) {
      return std::tuple(std::ranges::mismatch(own, paths[nic]).in1 - own.begin(),
                        topology.nics[nic].nearest_host == info.nearest_host, rate_of(topology.nics[nic]));
    });
    if (near.empty()) continue;
    // In the order of the bus, as the GPUs are, which pairs neighbours.
    std::ranges::stable_sort(near, {}, [&](std::size_t nic) { return topology.nics[nic].pci_address; });
    const std::size_t first = turns[near]++ % near.size();
    std::ranges::rotate(near, near.begin() + static_cast<std::ptrdiff_t>(first));
  }
}

}  // namespace

void place_nics(Topology& topology, const fs::path& root) {
  Nics candidates;
  for (auto& nic : topology.nics) {
    candidates.push_back(candidates.size());
    const fs::path folder = folder_of(nic, root);
    if (const auto path = pci_path(folder / "device"); !path.empty()) nic.pci_address = path.back();
    nic.rate = read_fact(folder / "ports" / std::to_string(nic.port) / "rate").value_or("");
    const auto node = read_number_fact(folder / "device/numa_node");
    const auto found = std::ranges::find(topology.hosts, node.value_or(kUnlimited), &HostInfo::os_index);
    if (found != topology.hosts.end()) nic.nearest_host = static_cast<std::size_t>(found - topology.hosts.begin());
  }
  // First as if all of them worked, so that a dead one is not passed over in silence.
  choose_among(candidates, topology, root);
  const auto is_dead = [&topology](std::size_t nic) { return !topology.nics[nic].problem.empty(); };
  const auto note_dead = [&is_dead](auto& info) {
    info.dead_nics.assign(info.near_nics.begin(), std::ranges::find_if_not(info.near_nics, is_dead));
  };
  std::ranges::for_each(topology.hosts, note_dead);
  std::ranges::for_each(topology.gpus, note_dead);
  std::erase_if(candidates, is_dead);
  choose_among(candidates, topology, root);
}

}  // namespace xferlab
