#pragma once

#include <map>
#include <optional>

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Chooses SDMA engines for one case: the user's map, else the driver's mask, else the table by module id, else in
/// turn. Where several engines would do, the least used one is taken, and an even one before an odd one.
class Affinity {
 public:
  Affinity(const Topology& topology, const EngineMap& map) : topology_(&topology), map_(&map) {}

  /// Nothing for an engine that has no numbers. Throws Unsupported if the map names one that the GPU lacks.
  std::optional<std::size_t> engine_for(const Plan& plan, const Transfer& transfer, const Span& to);
  /// For issuer gpu: the queue's own engine, and then in turn the others that serve its link.
  [[nodiscard]] std::vector<std::size_t> channel_engines(const Plan& plan, const Queue& queue) const;

 private:
  [[nodiscard]] std::uint64_t mask_for(const Plan& plan, Device by, Device source, Device destination) const;
  [[nodiscard]] std::uint64_t candidates(Device by, Device peer) const;

  const Topology* topology_;
  const EngineMap* map_;
  std::map<std::pair<Device, std::size_t>, std::size_t> uses_;
};

}  // namespace xferlab
