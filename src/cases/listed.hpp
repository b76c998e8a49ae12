#pragma once

#include "cases/sweep.hpp"

namespace xferlab {

/// What a transfer sets for itself, and --set does not.
Amendment own_settings(const SweepPoint& point, const TransferSpec& spec, const Bindings& bindings);

/// Reads the point's `transfers`, if it has no pattern: expands `each`, and resolves names.
Case complete_case(const SweepPoint& point, const Topology& topology);

}  // namespace xferlab
