#pragma once

#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// Settles each transfer's device, engine, executor and kind of signal. It does not ask whether the machine can do
/// that, so that a refused case can still be shown.
Dispatch make_dispatch(Schedule schedule, const Case& point, const Topology& topology);

/// Whether the case's engine works only within the nodes, and another between them.
bool splits_at_nodes(const Settings& settings, const Dispatch& dispatch);

}  // namespace xferlab::planner
