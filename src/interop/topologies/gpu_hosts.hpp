#pragma once

#include <functional>

#include "model/topology.hpp"

namespace xferlab::interop {

/// For want of NUMA nodes: each GPU gets the first on which is no GPU that it is apart from.
std::vector<std::size_t> inferred_nodes(std::size_t gpus,
                                        const std::function<bool(std::size_t, std::size_t)>& are_apart);

/// Makes a host of each NUMA node that has a GPU. `nodes` has one for each GPU.
void add_hosts_of_gpus(Topology& topology, const std::vector<std::size_t>& nodes);

/// NVLink-C2C, which joins a GPU to its Grace in place of PCIe.
inline Link c2c_link(std::size_t nearest_host) { return {.to = host(nearest_host), .kind = LinkKind::nvlink}; }
inline bool is_c2c(const Link& link) { return link.to.is_host() && link.kind == LinkKind::nvlink; }

}  // namespace xferlab::interop
