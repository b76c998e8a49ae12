#pragma once

#include "measure/link_rates.hpp"
#include "model/description.hpp"

namespace xferlab::measure {

/// The buffers and transfers of a direct schedule for the goal, in which slow links hand slices of their chunks to
/// other ranks. Nothing if no slice gains by that.
std::optional<Body> with_detours(const planner::Goal& goal, const LinkRates& rates);

}  // namespace xferlab::measure
