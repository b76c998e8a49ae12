#include "analysis/suspects.hpp"

#include <algorithm>
#include <map>

namespace xferlab::analysis {
namespace {

using SuspectKind = Suspect::Kind;

bool is_gpu(const Component& one) { return one.kind == ComponentKind::gpu; }
bool is_host(const Component& one) { return one.kind == ComponentKind::host; }

class SuspectList {
 public:
  void add_way(std::size_t index, const MeasuredWay& measured) {
    index_ = index;
    from_ = component_of(measured.way.from);
    to_ = component_of(measured.way.to);
    const std::string link = to_string(RouteHop{from_, to_});
    if (from_ == to_) {
      add(SuspectKind::way, from_.kind == ComponentKind::nic ? link : from_.name + " memory", "", {from_});
      for (const char* which : {"outgoing ", "incoming ", ""}) add_with_memory(from_, which);
      add_route(measured.route);
      return;
    }
    add(SuspectKind::way, link, "", {from_, to_});
    add_pair(from_, to_);
    add_pair(from_, to_, "alone");  // routes that only pass over it may be slower elsewhere
    const bool of_peers = !is_host(from_) && !is_host(to_);
    add_end(from_, "outgoing ", of_peers);
    add_end(to_, "incoming ", of_peers);
    add(SuspectKind::everything, of_peers ? "every link between peers" : "every host link", "of them", {});
    add(SuspectKind::everything, "every link", "of them", {}, "last");
    add_route(measured.route);
  }

  std::vector<Suspect> finish() && {
    std::vector<Suspect> all;
    for (auto& [key, suspect] : suspects_) {
      if (suspect.kind == SuspectKind::way || suspect.ways.size() > 1) all.push_back(std::move(suspect));
    }
    return all;
  }

 private:
  /// `facet` tells apart the several faults that one part can have.
  void add(SuspectKind kind, const std::string& name, const std::string& what, std::set<Component> devices,
           const std::string& facet = "") {
    Suspect& suspect =
        suspects_.try_emplace({kind, facet + what, name}, Suspect{kind, name, what, {}, {}}).first->second;
    if (suspect.ways.empty() || suspect.ways.back() != index_) suspect.ways.push_back(index_);
    suspect.devices.merge(devices);
  }

  void add_route(const std::vector<RouteHop>& route) {
    for (const RouteHop& hop : route) {
      if (hop.to) {
        add_link(hop.from, *hop.to);
      } else {
        add(SuspectKind::engine, to_string(hop), "copies by it", {hop.from});
      }
    }
  }

  void add_with_memory(const Component& end, const std::string& direction) {
    if (is_gpu(end)) add(SuspectKind::device, end.name, "of its " + direction + "copies", {end}, "with memory");
  }

  void add_pair(const Component& a, const Component& b, const std::string& facet = "") {
    if (is_host(a) == is_host(b))
      add(SuspectKind::link, std::min(a, b).name + " <-> " + std::max(a, b).name, "routes over it", {a, b}, facet);
  }

  void add_end(const Component& end, const std::string& direction, bool of_peers) {
    const SuspectKind kind = is_host(end) ? SuspectKind::socket : SuspectKind::device;
    for (const std::string& which : {direction, std::string()}) {
      add(kind, end.name, "of its " + which + "links", {end});
      if (of_peers) add(kind, end.name, "of its " + which + "links", {end}, "peers");
      add_with_memory(end, which);
    }
  }

  void add_link(const Component& a, const Component& b) {
    if (a.kind == b.kind && (is_gpu(a) || is_host(a))) {
      add(SuspectKind::link, to_string(RouteHop{a, b}), "routes over it", {a, b});
      add_pair(a, b);
    }
    add_link_end(a, b, "from");
    add_link_end(b, a, "to");
  }

  /// Its fault may show towards one neighbour, in one direction, or on every route.
  void add_link_end(const Component& end, const Component& other, const std::string& direction) {
    const std::string one_neighbour = direction + other.name;
    for (const std::string& facet : {one_neighbour, direction, std::string()}) {
      if (is_gpu(end) && (other.kind == ComponentKind::pcie_switch || is_host(other)))
        add(SuspectKind::host_link, end.name + "'s host link", "routes over it", {end}, facet);
      if (is_gpu(end) && other.kind == ComponentKind::gpu_switch)
        add(SuspectKind::device, end.name, "routes over its NVLinks", {end}, "switched " + facet);
      if (end.kind == ComponentKind::nic) add(SuspectKind::device, end.name, "routes through it", {end}, facet);
      if (end.kind == ComponentKind::pcie_switch || end.kind == ComponentKind::gpu_switch)
        add(SuspectKind::pcie_switch, end.name, "routes through it", {from_, to_}, facet);
      if (is_host(end) && facet != one_neighbour) add(SuspectKind::socket, end.name, "routes through it", {end}, facet);
    }
  }

  std::map<std::tuple<SuspectKind, std::string, std::string>, Suspect> suspects_;
  std::size_t index_ = 0;
  Component from_;
  Component to_;
};

}  // namespace

std::vector<Suspect> suspects_of(std::span<const MeasuredWay> ways) {
  SuspectList list;
  for (std::size_t i = 0; i < ways.size(); ++i) list.add_way(i, ways[i]);
  return std::move(list).finish();
}

}  // namespace xferlab::analysis
