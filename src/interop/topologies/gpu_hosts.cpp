#include "interop/topologies/gpu_hosts.hpp"

#include <set>

namespace xferlab::interop {

std::vector<std::size_t> inferred_nodes(std::size_t gpus,
                                        const std::function<bool(std::size_t, std::size_t)>& are_apart) {
  std::vector<std::size_t> nodes;
  for (std::size_t i = 0; i < gpus; ++i) {
    std::set<std::size_t> others;
    for (std::size_t j = 0; j < i; ++j) {
      if (are_apart(i, j)) others.insert(nodes[j]);
    }
    std::size_t node = 0;
    while (others.contains(node)) ++node;
    nodes.push_back(node);
  }
  return nodes;
}

void add_hosts_of_gpus(Topology& topology, const std::vector<std::size_t>& nodes) {
  for (const std::size_t node : std::set(nodes.begin(), nodes.end())) {
    topology.hosts.emplace_back().os_index = node;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i] == node) topology.gpus[i].nearest_host = topology.hosts.size() - 1;
    }
  }
}

}  // namespace xferlab::interop
