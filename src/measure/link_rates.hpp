#pragma once

#include <optional>
#include <vector>

#include "machine/machine.hpp"
#include "measure/runner.hpp"
#include "planner/goals/goal.hpp"

namespace xferlab::measure {

/// GB/s from each rank to each other, measured one pair at a time.
struct LinkRates {
  std::vector<std::vector<double>> gb_per_s;  // by sender

  [[nodiscard]] bool are_unequal() const;
};

/// Nothing unless the ranks are a few GPUs of their own on one machine, and every copy ran. Adds to `failures`.
std::optional<LinkRates> measure_links(const PlaceList& ranks, EngineKind engine, machine::Machine& machine,
                                       const StopFlag& stop, std::vector<CaseResult>& failures);

/// The time below which no schedule over those links can reach a goal, and what sets it.
struct Floor {
  double us = 0;
  std::string cause;
};

Floor floor_of(const planner::Goal& goal, const LinkRates& rates, const Topology& topology);

}  // namespace xferlab::measure
