#include "analysis/suspects.hpp"

#include <algorithm>
#include <map>

#include "fabric/part.hpp"

namespace xferlab {
namespace {

using SuspectKind = Suspect::Kind;

/// "node1/gpu3" is a "gpu".
bool is_a(std::string_view name, std::string_view word) { return name.substr(name.find('/') + 1).starts_with(word); }

class Lineup {
 public:
  void add_way(std::size_t index, const MeasuredWay& measured) {
    index_ = index;
    from_ = to_string(measured.way.from);
    to_ = to_string(measured.way.to);
    if (from_ == to_) {
      add(SuspectKind::way, is_a(from_, "nic") ? from_ + " -> " + to_ : from_ + " memory", "", {from_});
      for (const char* which : {"outgoing ", "incoming ", ""}) add_with_memory(from_, which);
      add_route(measured.route);
      return;
    }
    add(SuspectKind::way, from_ + " -> " + to_, "", {from_, to_});
    add_pair(from_, to_);
    add_pair(from_, to_, "alone");  // routes that only pass over it may be slower elsewhere
    const bool of_peers = !is_a(from_, "host") && !is_a(to_, "host");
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
  void add(SuspectKind kind, const std::string& name, const std::string& what, std::set<std::string> devices,
           const std::string& facet = "") {
    Suspect& suspect =
        suspects_.try_emplace({kind, facet + what, name}, Suspect{kind, name, what, {}, {}}).first->second;
    if (suspect.ways.empty() || suspect.ways.back() != index_) suspect.ways.push_back(index_);
    suspect.devices.merge(devices);
  }

  void add_route(const std::vector<std::string>& route) {
    for (const std::string& part : route) {
      if (const std::size_t arrow = part.find(" -> "); arrow != std::string::npos) {
        add_hop(part.substr(0, arrow), part.substr(arrow + 4));
      } else {
        add(SuspectKind::engine, part, "copies by it", {part.substr(0, part.find(' '))});
      }
    }
  }

  void add_with_memory(const std::string& end, const std::string& direction) {
    if (is_a(end, "gpu")) add(SuspectKind::device, end, "of its " + direction + "copies", {end}, "with memory");
  }

  void add_pair(const std::string& a, const std::string& b, const std::string& facet = "") {
    if (is_a(a, "host") == is_a(b, "host"))
      add(SuspectKind::link, std::min(a, b) + " <-> " + std::max(a, b), "routes over it", {a, b}, facet);
  }

  void add_end(const std::string& end, const std::string& direction, bool of_peers) {
    const SuspectKind kind = is_a(end, "host") ? SuspectKind::socket : SuspectKind::device;
    for (const std::string& which : {direction, std::string()}) {
      add(kind, end, "of its " + which + "links", {end});
      if (of_peers) add(kind, end, "of its " + which + "links", {end}, "peers");
      add_with_memory(end, which);
    }
  }

  void add_hop(const std::string& a, const std::string& b) {
    if (is_a(a, "gpu") == is_a(b, "gpu") && (is_a(a, "gpu") || (is_a(a, "host") && is_a(b, "host")))) {
      add(SuspectKind::link, a + " -> " + b, "routes over it", {a, b});
      add_pair(a, b);
    }
    for (const auto& [end, other, direction] : {std::tuple(a, b, "from"), std::tuple(b, a, "to")}) {
      for (const std::string& facet : {std::string(direction) + other, std::string(direction), std::string()}) {
        if (is_a(end, "gpu") && (is_a(other, "switch") || is_a(other, "host")))
          add(SuspectKind::host_link, end + "'s host link", "routes over it", {end}, facet);
        if (is_a(end, "gpu") && is_a(other, kGpuSwitch))
          add(SuspectKind::device, end, "routes over its NVLinks", {end}, "switched " + facet);
        if (is_a(end, "nic")) add(SuspectKind::device, end, "routes through it", {end}, facet);
        if (is_a(end, "switch") || is_a(end, kGpuSwitch))
          add(SuspectKind::pcie_switch, end, "routes through it", {from_, to_}, facet);
        if (is_a(end, "host") && facet.size() <= 4) add(SuspectKind::socket, end, "routes through it", {end}, facet);
      }
    }
  }

  std::map<std::tuple<SuspectKind, std::string, std::string>, Suspect> suspects_;
  std::size_t index_ = 0;
  std::string from_;
  std::string to_;
};

}  // namespace

std::vector<Suspect> suspects_of(std::span<const MeasuredWay> ways) {
  Lineup lineup;
  for (std::size_t i = 0; i < ways.size(); ++i) lineup.add_way(i, ways[i]);
  return std::move(lineup).finish();
}

}  // namespace xferlab
