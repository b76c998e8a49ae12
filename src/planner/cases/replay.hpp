#pragma once

#include "model/topology.hpp"
#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

/// Whether its transfers are the copies of a profile.
inline bool is_replay(const SweepPoint& point) {
  return point.source->profile && point.settings.pattern == Pattern::none && point.written(&Body::transfers).empty();
}

/// The case with the chosen copies, as far as it can hold them: a group for each stream, in buffers that fit the
/// machine.
Case replay_case(const SweepPoint& point, const Topology& topology);

}  // namespace xferlab::planner
