#pragma once

#include "model/description.hpp"
#include "model/results.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Plans every case, so that all bad input is found before any byte moves. Bad input throws InputError; what this
/// machine cannot do becomes a case with a status and a reason.
PlannedRun plan_run(const Description& description, const Topology& topology);

}  // namespace xferlab
