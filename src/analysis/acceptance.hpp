#pragma once

#include <span>

#include "analysis/comparison.hpp"

namespace xferlab {

/// Judges each case against its `expect`, and adds the findings: a link, a whole GPU, or a case. An expectation that
/// cannot be judged is missed. `planned` are the cases of `results`, or more.
void check_expectations(std::span<const PlannedCase> planned, Results& results);

/// Adds to each case how it stands against the baseline, which is side A, and adds a finding for each regression.
void record_baseline(const Comparison& comparison, Results& results);

}  // namespace xferlab
