#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/content.hpp"

namespace xferlab {

struct ExpectedExtent {
  Extent extent;
  std::optional<TransferId> writer;  // the last one; none for sources and guards
};

/// What one run must do to memory. It follows from the transfers alone, so a wrong executor cannot agree with it.
struct Expectation {
  /// Sources hold fresh data. Bytes that the run only writes hold the inverse of their result, so none is right by
  /// chance.
  std::vector<Extent> before;
  /// Every byte, guards too, in the order of their writers, so that the first wrong one is nearest the cause.
  std::vector<ExpectedExtent> after;
  /// What each transfer with no destination must report.
  std::map<TransferId, std::uint32_t> checksums;
};

/// Throws Unsupported for sums too deep to add exactly.
Expectation expect(const Plan& plan, std::uint64_t salt);

/// A transfer that leaves bytes as they were before the run, as the way back of a round trip does. No check can see it
/// fail.
std::optional<TransferId> find_restorer(const Plan& plan);

}  // namespace xferlab
