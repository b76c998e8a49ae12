#pragma once

#include "model/plan.hpp"

namespace xferlab {

/// One node's part of a plan: its queues and their signals, and the transfers that its buffers' contents follow from.
/// Buffers keep their numbers, which the test data depend on.
Plan share_of(const Plan& whole, std::size_t node);

/// Equal for plans that do the same.
std::uint64_t fingerprint(const Plan& plan);

}  // namespace xferlab
