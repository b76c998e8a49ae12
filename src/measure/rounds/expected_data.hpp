#pragma once

#include <map>
#include <optional>
#include <vector>

#include "machine/sim/modelled_round.hpp"
#include "model/content.hpp"
#include "model/program.hpp"
#include "planner/schedules/contents.hpp"

namespace xferlab::measure {

struct ExpectedExtent {
  Extent extent;
  std::optional<TransferId> writer;  // the last one; none for sources and guards
};

/// What one run must do to memory. It follows from the transfers alone, so a wrong executor cannot agree with it.
struct ExpectedData {
  /// Sources hold fresh data. Bytes that the run only writes hold the inverse of their result, so none is right by
  /// chance.
  std::vector<Extent> before;
  /// Every byte, guards too, in the order of their writers, so that the first wrong one is nearest the cause.
  std::vector<ExpectedExtent> after;
  /// What each transfer with no destination must report.
  std::map<TransferId, std::uint32_t> checksums;
  /// What those checksums add up, except a chase's.
  std::vector<std::pair<TransferId, planner::Contents::Part>> reads;
  std::uint64_t salt = 0;
};

/// Throws Unsupported for sums too deep to add exactly. A simulated round may have checksums of its own.
ExpectedData expect(const Program& program, std::uint64_t salt, const machine::sim::ModelledRound* model = nullptr);
/// Makes it what expect() gives for another salt, in a small part of the time.
void resalt(ExpectedData& data, const Program& program, std::uint64_t salt,
            const machine::sim::ModelledRound* model = nullptr);

}  // namespace xferlab::measure
