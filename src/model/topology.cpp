#include "model/topology.hpp"

#include <algorithm>
#include <bit>
#include "base/text.hpp"

namespace xferlab {

const Link* GpuInfo::link_to(Device device) const {
  const auto found = std::ranges::find(links, device.local(), &Link::to);
  return found == links.end() ? nullptr : &*found;
}

std::optional<double> NicInfo::gb_per_s() const {
  const auto gigabits = to_double(std::string_view(rate).substr(0, rate.find(' ')));
  return gigabits && *gigabits > 0 ? std::optional(*gigabits / 8) : std::nullopt;
}

std::optional<std::size_t> Topology::node_label(std::size_t node) const {
  return nodes.empty() && node == 0 ? std::nullopt : std::optional(node);
}

std::vector<Place> Topology::all_places(DeviceKind kind) const {
  std::vector<Place> places;
  for (std::size_t node = 0; node < members().size(); ++node) {
    const Topology& member = members()[node];
    // GPUs that are there but broken must fail a case, not drop out of it.
    const std::size_t gpu_count = member.unusable_gpus.empty() ? member.gpus.size() : 1;
    for (std::size_t i = 0; i < (kind == DeviceKind::gpu ? gpu_count : member.hosts.size()); ++i) {
      if (kind == DeviceKind::gpu || !member.hosts[i].only_by_name) places.push_back({{kind, i, node_label(node)}});
    }
  }
  return places;
}

std::vector<Place> Topology::all_nics() const {
  std::vector<Place> places;
  for (std::size_t node = 0; node < members().size(); ++node) {
    for (std::size_t i = 0; i < std::max<std::size_t>(1, members()[node].nics.size()); ++i)
      places.push_back({{DeviceKind::host, 0, node_label(node)}, MemoryKind::standard, i});
  }
  return places;
}

bool Topology::has_gpus() const { return !all_places(DeviceKind::gpu).empty(); }

const std::vector<std::size_t>& Topology::near_nics(Device device) const {
  return device.is_gpu() ? gpu_info(device).near_nics : node_of(device).hosts.at(device.index).near_nics;
}

const std::vector<std::size_t>& Topology::dead_nics(Device device) const {
  return device.is_gpu() ? gpu_info(device).dead_nics : node_of(device).hosts.at(device.index).dead_nics;
}

bool Topology::is_spare_nic(std::size_t nic) const {
  const auto is_down = [nic](const Topology& node) {
    return nic < node.nics.size() && !node.nics[nic].problem.empty();
  };
  return nodes.size() > 1 && std::ranges::all_of(nodes, is_down);
}

bool Topology::share_a_host(Device a, Device b) const {
  return has(a) && has(b) && !node_of(a).hostname.empty() && node_of(a).hostname == node_of(b).hostname;
}

bool Topology::has(Device device) const {
  if (device.is_disk() || device.node.value_or(0) >= members().size()) return false;
  return device.index < (device.is_gpu() ? node_of(device).gpus.size() : node_of(device).hosts.size());
}

const EngineOffers& Topology::engines_of(Device device) const {
  return device.is_gpu() ? gpu_info(device).engines : node_of(device).hosts.at(device.index).engines;
}

bool Topology::offers(EngineKind engine) const {
  const auto offered = [engine](const auto& device) { return device.engines.contains(engine); };
  return std::ranges::any_of(members(), [&](const Topology& member) {
    return std::ranges::any_of(member.gpus, offered) || std::ranges::any_of(member.hosts, offered);
  });
}

std::string Topology::why_missing(EngineKind engine) const {
  const auto& reasons = node_of(host(0)).missing_engines;
  const auto found = reasons.find(engine);
  return found == reasons.end() ? "this version of xferlab does not have it" : found->second;
}

std::optional<Bytes> Topology::available_bytes(Device device) const {
  if (device.is_disk()) return std::nullopt;  // it changes too fast, and is checked when the files are made
  return device.is_gpu() ? gpu_info(device).available_bytes : node_of(device).hosts.at(device.index).available_bytes;
}

std::vector<std::size_t> engines_in(std::uint64_t mask) {
  std::vector<std::size_t> engines;
  for (; mask != 0; mask &= mask - 1) engines.push_back(static_cast<std::size_t>(std::countr_zero(mask)));
  return engines;
}

Topology join_nodes(std::vector<Topology> nodes) {
  Topology cluster;
  cluster.name = nodes.front().name;
  cluster.file = nodes.front().file;
  cluster.simulated = std::ranges::any_of(nodes, &Topology::simulated);
  cluster.nodes = std::move(nodes);
  return cluster;
}

void offer_everywhere(Topology& topology, EngineKind engine, const Capabilities& can) {
  for (auto& info : topology.hosts) info.engines[engine] = can;
  for (auto& info : topology.gpus) info.engines[engine] = can;
}

}  // namespace xferlab
