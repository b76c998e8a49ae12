#pragma once

#include <span>

#include "model/schedule.hpp"

namespace xferlab::planner {

/// How a transfer is broken up for whatever is to carry it.
struct Breakup {
  Bytes chunk_bytes = 0;        // of each of the pieces that it is cut into
  std::size_t max_sources = 0;  // of one sum, and at least 2
  bool staged = false;  // a sum may touch only one rank's memory, so copies bring its sources and spread its result

  [[nodiscard]] bool changes(const Transfer& transfer) const {
    return staged || chunk_bytes < transfer.bytes || (transfer.sums() && transfer.from.size() > max_sources);
  }
};

/// Where a staged sum is done: at an end of the rank that has most of them, or else at the first destination.
Span home_of(const Schedule& schedule, const Transfer& transfer);

/// A schedule that leaves the same in the same buffers. A piece waits only for the pieces whose bytes it needs, so
/// copies and sums form a pipeline. There is a Breakup for each transfer. With `pulls`, a new copy belongs to the
/// rank that it goes to.
Schedule broken_up(const Schedule& schedule, std::span<const Breakup> breakups, bool pulls);

}  // namespace xferlab::planner
