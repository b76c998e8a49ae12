#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// Settles each transfer's device, engine and kind of signal. It never fails, so that a plan can be shown for a
/// machine that cannot run it.
void choose_engines(Plan& plan, const Topology& topology);

}  // namespace xferlab
