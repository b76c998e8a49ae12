#pragma once

#include "planner/sweep.hpp"

namespace xferlab {

/// Counts cases and their transfers without building them, against the limits on a description.
class Census {
 public:
  explicit Census(const Topology& topology) : topology_(&topology) {}

  /// Throws InputError, naming the limit.
  void add(const Case& point);
  /// For each node, at most.
  [[nodiscard]] double transfers() const { return transfers_; }

 private:
  const Topology* topology_;
  std::size_t cases_ = 0;
  double transfers_ = 0;
};

}  // namespace xferlab
