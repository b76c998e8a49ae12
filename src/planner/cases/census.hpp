#pragma once

#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

inline constexpr std::size_t kMostRandomTransfers = 24;

/// At least as many as the pattern has, before any are cut into blocks.
std::size_t pattern_transfers(const Case& point);

/// Counts cases and their transfers without building them, against the limits on a description.
class Census {
 public:
  explicit Census(const Topology& topology) : topology_(&topology) {}

  /// Throws InputError, naming the limit.
  void add(const SweepPoint& point);
  /// For each node, at most.
  [[nodiscard]] double transfers() const { return transfers_; }

 private:
  const Topology* topology_;
  std::size_t cases_ = 0;
  double transfers_ = 0;
};

}  // namespace xferlab::planner
