#include "reporter/machine_map.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace xferlab::reporter {
namespace {

/// Leaves are spread evenly in the order of their hosts and switches, and every other box sits over or under its own.
void lay_out(MachineMap& map, const std::map<std::size_t, std::size_t>& above) {
  std::map<std::vector<std::size_t>, std::size_t> leaves;
  std::size_t depth = 0;
  for (std::size_t box = 0; box < map.boxes.size(); ++box) {
    std::vector<std::size_t> path{box};
    while (above.contains(path.front())) path.insert(path.begin(), above.at(path.front()));
    depth = std::max(depth, map.boxes[box].row = path.size() - 1);
    const bool is_parent = std::ranges::any_of(above, [box](const auto& entry) { return entry.second == box; });
    if (!is_parent && map.boxes[box].name != machine::kGpuSwitch) leaves[path] = box;
  }
  std::map<std::size_t, std::vector<double>> places;
  double at = 0.5;
  for (const auto& [path, box] : leaves) {
    if (path.size() > 1) map.boxes[box].row = depth;
    for (const std::size_t each : path) places[each].push_back(at / static_cast<double>(leaves.size()));
    at += 1;
  }
  for (std::size_t box = 0; box < map.boxes.size(); ++box) {
    map.boxes[box].place = places.contains(box) ? std::midpoint(places[box].front(), places[box].back()) : 0.5;
    if (map.boxes[box].name == machine::kGpuSwitch) map.boxes[box].row = depth + 1;
  }
}

}  // namespace

MachineMap machine_map(const machine::Fabric& fabric, const machine::Traffic& traffic, double time_us) {
  const std::uint32_t node = traffic.loads.empty() ? 0 : traffic.loads.front().hop.node;
  std::map<std::uint32_t, double> busy;
  for (const machine::PartLoad& load : traffic.loads) {
    if (load.hop.node == node && load.busy_us) busy.try_emplace(load.hop.part, *load.busy_us / time_us);
  }
  MachineMap map{"The share of the time for which each part is busy" +
                     (fabric.topology().nodes.empty() ? "" : ", on " + node_name(node)),
                 {},
                 {}};
  const auto box = [&map](const std::string& name) {
    const auto index = static_cast<std::size_t>(std::ranges::find(map.boxes, name, &MapBox::name) - map.boxes.begin());
    if (index == map.boxes.size()) map.boxes.push_back({name});
    return index;
  };
  std::map<std::size_t, std::size_t> above;
  const auto& parts = fabric.node(node).parts();
  for (std::uint32_t i = 0; i < parts.size(); ++i) {
    const machine::Part& part = parts[i];
    const auto share = busy.contains(i) ? std::optional(busy[i]) : std::nullopt;
    const std::size_t a = box(part.a);
    if (!part.is_link() || part.kind == machine::PartKind::wire) {
      map.boxes[a].busy = std::max(map.boxes[a].busy, share);
    } else if (!part.is_missing()) {
      map.links.push_back({a, box(part.b), part.name(), share});
      if (part.kind == machine::PartKind::pcie) above[a] = map.links.back().b;
    }
  }
  lay_out(map, above);
  return map;
}

}  // namespace xferlab::reporter
