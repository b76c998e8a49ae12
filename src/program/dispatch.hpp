#pragma once

#include "cases/case.hpp"

namespace xferlab {

/// Settles each transfer's device, engine, executor and kind of signal. It does not ask whether the machine can do
/// that, so that a refused case can still be shown.
Dispatch make_dispatch(Schedule schedule, const Case& point, const Topology& topology);

}  // namespace xferlab
