#include "analysis/suspects.hpp"

#include <algorithm>
#include <map>

namespace xferlab::analysis {
namespace {

using SuspectKind = Suspect::Kind;

bool is_gpu(const Component& one) { return one.kind == ComponentKind::gpu; }
bool is_host(const Component& one) { return one.kind == ComponentKind::host; }

std::string both_ways_name(const Component& a, const Component& b) {
  return std::min(a, b).name + " <-> " + std::max(a, b).name;
}

class SuspectList {
 public:
  explicit SuspectList(std::span<const Trial> trials) : trials_(trials) {
    for (const Trial& one : trials) {
      if (one.way && !one.is_loop() && !one.miss.empty()) missed_ways_.insert(*one.way);
    }
    // The misses come first, since only they make suspects.
    for (const bool missed : {true, false}) {
      for (index_ = 0; index_ < trials.size(); ++index_) {
        if (trials[index_].miss.empty() != missed) add_trial(trials[index_]);
      }
    }
  }

  std::vector<Suspect> finish() && {
    std::vector<Suspect> all;
    all.reserve(suspects_.size());
    for (auto& entry : suspects_) all.push_back(std::move(entry.second));
    return all;
  }

 private:
  /// `facet` tells apart the several faults that one part can have.
  void add(const Suspect& wanted, const std::string& facet, std::initializer_list<Component> devices) {
    std::tuple key(wanted.kind, facet + wanted.what, wanted.name);
    if (trials_[index_].miss.empty() && !suspects_.contains(key)) return;
    Suspect& suspect = suspects_.try_emplace(std::move(key), wanted).first->second;
    if (is_bystander_) {
      if (suspect.bystanders.empty() || suspect.bystanders.back() != index_) suspect.bystanders.push_back(index_);
      return;
    }
    if (suspect.uses.empty() || suspect.uses.back().trial != index_) suspect.uses.push_back({index_, 0});
    suspect.uses.back().bytes = std::max(suspect.uses.back().bytes, bytes_);
    suspect.devices.insert(devices);
  }

  void add_trial(const Trial& one) {
    const auto loads = one.is_transfer ? std::span<const RouteLoad>() : std::span(one.info->ceiling.loads);
    is_bystander_ = false;
    for (const RouteLoad& load : loads) {
      // A loop fills its links both ways, where PCIe carries about a sixth less in each.
      bytes_ = load.bytes + (one.is_loop() && load.hop.to && !one.miss.empty() ? load.bytes / 5 : 0);
      add_part(load.hop);
    }
    bytes_ = 0;
    if (one.way && !one.is_loop()) {
      // A way that is slow in one case is not cleared by another, which may be held back elsewhere.
      if (!one.miss.empty() || !missed_ways_.contains(*one.way)) add_way(*one.way);
      return;
    }
    if (one.miss.empty()) return;
    is_bystander_ = true;
    const auto has = [](const PlaceList& places, const Place& place) {
      return std::ranges::count(places.all(), place, &Place::any_memory) != 0;
    };
    for (const Way& way : missed_ways_) {
      if (!one.way && has(one.info->traits.sources, way.from) && has(one.info->traits.destinations, way.to))
        add_way(way);
    }
    for (const RouteLoad& load : loads) {
      if (!load.hop.is_memory) continue;
      add_end(load.hop.from, "from", true);
      add_end(load.hop.from, "to", true);
    }
    add({SuspectKind::everything, "every link", "over them"}, "last", {});
  }

  void add_way(const Way& way) {
    const Component from = component_of(way.from);
    const Component to = component_of(way.to);
    add({SuspectKind::way, to_string(RouteHop{from, to}), "on it"}, "", {from, to});
    if (is_host(from) == is_host(to)) add({SuspectKind::link, both_ways_name(from, to), "over it"}, "ends", {from, to});
    const bool of_peers = !is_host(from) && !is_host(to);
    add_end(from, "from", of_peers);
    add_end(to, "to", of_peers);
    add({SuspectKind::everything, of_peers ? "every link between peers" : "every host link", "over them"}, "", {});
    add({SuspectKind::everything, "every link", "over them"}, "last", {});
  }

  void add_end(const Component& end, const std::string& direction, bool of_peers) {
    const SuspectKind kind = is_host(end) ? SuspectKind::socket : SuspectKind::device;
    for (const std::string& what : {direction + " it", std::string("to or from it")}) {
      add({kind, end.name, what}, "ends", {end});
      if (of_peers) add({kind, end.name, what}, "ends among peers", {end});
    }
  }

  void add_part(const RouteHop& hop) {
    if (!hop.to) {
      add({hop.is_memory ? SuspectKind::memory : SuspectKind::engine, to_string(hop), "that use it"}, "", {hop.from});
      return;
    }
    const Component& from = hop.from;
    const Component& to = *hop.to;
    if (from.kind == to.kind) {
      add({SuspectKind::link, to_string(hop), "over it"}, "", {from, to});
      add({SuspectKind::link, both_ways_name(from, to), "over it"}, "both ways", {from, to});
    }
    for (const auto& [end, other] : {std::pair(from, to), std::pair(to, from)}) {
      add_link_of(end, other, to_string(hop));
      add_link_of(end, other, end.name + " <-> " + other.name);
      add_junction(end);
    }
  }

  /// A link goes by the name of the device or the switch that hangs on it.
  void add_link_of(const Component& end, const Component& other, const std::string& link) {
    const std::string what = "over " + link;
    if (is_gpu(end) && (other.kind == ComponentKind::pcie_switch || is_host(other)))
      add({SuspectKind::host_link, end.name + "'s host link", what}, "", {end});
    if ((is_gpu(end) && other.kind == ComponentKind::gpu_switch) || end.kind == ComponentKind::nic)
      add({SuspectKind::device, end.name, what}, "", {end});
    if (end.kind == ComponentKind::pcie_switch && is_host(other)) add_switch(end, what, "");
  }

  /// All the links of a NIC, a switch or a socket at once.
  void add_junction(const Component& one) {
    if (one.kind == ComponentKind::nic) add({SuspectKind::device, one.name, "through it"}, "whole", {one});
    if (is_host(one)) add({SuspectKind::socket, one.name, "through it"}, "whole", {one});
    if (one.kind == ComponentKind::pcie_switch || one.kind == ComponentKind::gpu_switch)
      add_switch(one, "through it", "whole");
  }

  /// A switch has no state that can be read, so the ends of its routes stand for it.
  void add_switch(const Component& one, const std::string& what, const std::string& facet) {
    const Suspect suspect{SuspectKind::pcie_switch, one.name, what};
    if (const auto& way = trials_[index_].way) {
      add(suspect, facet, {component_of(way->from), component_of(way->to)});
    } else {
      add(suspect, facet, {});
    }
  }

  std::span<const Trial> trials_;
  std::set<Way> missed_ways_;
  std::map<std::tuple<SuspectKind, std::string, std::string>, Suspect> suspects_;
  // Of the trial that is being added.
  std::size_t index_ = 0;
  Bytes bytes_ = 0;
  bool is_bystander_ = false;
};

}  // namespace

std::vector<Suspect> suspects_of(std::span<const Trial> trials) { return SuspectList(trials).finish(); }

}  // namespace xferlab::analysis
