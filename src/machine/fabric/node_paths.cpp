#include <algorithm>
#include <utility>

#include "machine/fabric/node_fabric.hpp"

namespace xferlab::machine {

std::optional<Hop> NodeFabric::engine(Device gpu, std::optional<std::size_t> id) const {
  const auto found = engines_.find({gpu.index, id});
  return found != engines_.end() ? std::optional(hop(found->second)) : std::nullopt;
}

std::optional<Hop> NodeFabric::link_between(std::size_t from, std::size_t to, Links links) const {
  const auto found = gpu_links_.find(std::minmax({from, to}));
  if (found == gpu_links_.end() || (links == Links::present && parts_[found->second].is_missing())) return std::nullopt;
  return hop(found->second, from > to);
}

bool NodeFabric::add_gpu_path(std::size_t from, std::size_t to, Links links, Path& path) const {
  if (const auto direct = link_between(from, to, links)) return path.hops.push_back(*direct), true;
  const Link* link = machine_->gpus[from].link_to(gpu(to));
  if (link == nullptr || link->kind == LinkKind::pcie) return false;
  if (ports_.contains(from) && ports_.contains(to)) {
    path.hops.insert(path.hops.end(), {hop(ports_.at(from)), hop(ports_.at(to), true)});
    return true;
  }
  if (!link->relayed) return false;

  // The hardware's route is not published. The widest of the shortest is taken, so that none can beat it.
  using Reach = std::pair<double, std::vector<Hop>>;
  std::map<std::size_t, Reach> reached{{from, {std::numeric_limits<double>::infinity(), {}}}};
  for (auto edge = reached; !edge.empty() && !reached.contains(to); reached.insert(edge.begin(), edge.end())) {
    for (const auto& [at, reach] : std::exchange(edge, {})) {
      for (std::size_t next = 0; next < machine_->gpus.size(); ++next) {
        const auto step = reached.contains(next) ? std::nullopt : link_between(at, next, Links::present);
        const double width = step ? std::min(reach.first, parts_[step->part].gb_per_s[0]) : 0;
        if (step && (!edge.contains(next) || width > edge[next].first))
          (edge[next] = {width, reach.second}).second.push_back(*step);
      }
    }
  }
  if (!reached.contains(to)) return false;
  std::ranges::copy(reached[to].second, std::back_inserter(path.hops));
  return path.is_relayed = true;
}

NodeFabric::Ascent NodeFabric::ascent_of(Device device) const {
  return device.is_gpu() ? ascents_.at(device.index) : Ascent{{}, device.index};
}

void NodeFabric::add_pcie_path(const Ascent& from, const Ascent& to, Path& path) const {
  const auto [up, down] = std::mismatch(from.links.rbegin(), from.links.rend(), to.links.rbegin(), to.links.rend());
  std::for_each(from.links.begin(), up.base(), [&](std::uint32_t part) { path.hops.push_back(hop(part)); });
  if (from.host && to.host && from.host != to.host)
    path.hops.push_back(hop(socket_links_.at(std::minmax({*from.host, *to.host})), from.host > to.host));
  std::for_each(down, to.links.rend(), [&](std::uint32_t part) { path.hops.push_back(hop(part, true)); });
  // Processors differ widely in how well they forward from one device to another.
  const bool turns_in_a_host = up == from.links.rbegin() && !from.links.empty() && !to.links.empty();
  if (!machine_->simulated && (turns_in_a_host || !from.host || !to.host)) path.is_rated = false;
}

void NodeFabric::add_path(Device from, Device to, Links links, Path& path) const {
  if (from == to) return;
  if (from.is_gpu() && to.is_gpu()) {
    if (add_gpu_path(from.index, to.index, links, path)) return;
    const Link* link = machine_->gpus[from.index].link_to(to);
    if (link == nullptr || link->kind != LinkKind::pcie) path.is_rated = false;
  }
  add_pcie_path(ascent_of(from), ascent_of(to), path);
}

void NodeFabric::add_path_to_nic(Device from, std::size_t nic, Path& path) const {
  add_pcie_path(ascent_of(from), ascents_.at(machine_->gpus.size() + nic), path);
}

}  // namespace xferlab::machine
