#pragma once

#include "model/results.hpp"

namespace xferlab::analysis {

/// Judges each case against its `expect`, and adds the findings: a link, a whole GPU, or a case. A bound that cannot be
/// judged is missed, and so is a run whose bounds have all lapsed.
void check_expectations(Results& results);

}  // namespace xferlab::analysis
