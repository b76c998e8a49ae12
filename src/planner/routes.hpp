#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// The two ends of a copy on an engine that crosses nodes. Only copies with equal routes share a queue.
struct Route {
  std::optional<std::size_t> nic;  // of the working end; none for engine mpi, or where engine_id chooses
  FarEnd far;

  auto operator<=>(const Route&) const = default;
};

/// Throws Unsupported unless both ends have the engine, and NICs that can reach each other.
Route route_for(const Plan& plan, TransferId id, const Span& to, const Topology& topology);

}  // namespace xferlab
