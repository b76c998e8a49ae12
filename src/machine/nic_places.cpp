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

/// The usable NICs with the highest score.
template <class Score>
std::vector<std::size_t> best_nics(const Topology& topology, const Score& score) {
  std::vector<std::size_t> best;
  for (std::size_t nic = 0; nic < topology.nics.size(); ++nic) {
    if (!topology.nics[nic].problem.empty()) continue;
    if (!best.empty() && score(nic) > score(best.front())) best.clear();
    if (best.empty() || score(nic) == score(best.front())) best.push_back(nic);
  }
  return best;
}

}  // namespace

void place_nics(Topology& topology, const fs::path& root) {
  std::vector<std::vector<std::string>> paths;
  for (auto& nic : topology.nics) {
    const fs::path device = root / "sys/class/infiniband" / nic.name / "device";
    if (!paths.emplace_back(pci_path(device)).empty()) nic.pci_address = paths.back().back();
    const auto node = read_number_fact(device / "numa_node");
    const auto found = std::ranges::find(topology.hosts, node.value_or(kUnlimited), &HostInfo::os_index);
    if (found != topology.hosts.end()) nic.nearest_host = static_cast<std::size_t>(found - topology.hosts.begin());
  }
  for (std::size_t i = 0; i < topology.hosts.size(); ++i)
    topology.hosts[i].near_nics =
        best_nics(topology, [&](std::size_t nic) { return topology.nics[nic].nearest_host == i; });

  std::map<std::vector<std::size_t>, std::size_t> turns;
  for (auto& info : topology.gpus) {
    const auto own = pci_path(root / "sys/bus/pci/devices" / info.pci_address);
    auto near = best_nics(topology, [&](std::size_t nic) {
      return std::pair(std::ranges::mismatch(own, paths[nic]).in1 - own.begin(),
                       topology.nics[nic].nearest_host == info.nearest_host);
    });
    if (near.empty()) continue;
    // In the order of the bus, as the GPUs are, which pairs neighbours.
    std::ranges::stable_sort(near, {}, [&](std::size_t nic) { return topology.nics[nic].pci_address; });
    const std::size_t first = turns[near]++ % near.size();
    std::ranges::rotate(near, near.begin() + static_cast<std::ptrdiff_t>(first));
    info.near_nics = std::move(near);
  }
}

}  // namespace xferlab
