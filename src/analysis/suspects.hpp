#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/case_info.hpp"

namespace xferlab::analysis {

/// A way that cases have measured, and the links and the copy engine that it takes.
struct MeasuredWay {
  Way way;
  std::vector<RouteHop> route;
};

/// A part, or a group of parts, whose fault would show on these ways.
struct Suspect {
  /// Where two explain the same, the earlier kind is the likelier.
  enum class Kind : std::uint8_t { way, link, host_link, device, engine, pcie_switch, socket, everything };

  Kind kind{};
  std::string name;
  std::string what;  // "of its outgoing links"
  std::vector<std::size_t> ways;
  std::set<Component> devices;  // whose state may explain it
};

std::vector<Suspect> suspects_of(std::span<const MeasuredWay> ways);

}  // namespace xferlab::analysis
