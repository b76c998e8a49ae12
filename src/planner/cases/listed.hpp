#pragma once

#include "planner/cases/buffer_table.hpp"
#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

/// What a transfer sets for itself, and --set does not.
Amendment own_settings(const SweepPoint& point, const TransferSpec& spec, const Bindings& bindings);

/// Reads the point's `transfers`, if it has no pattern: expands `each`, and resolves names.
/// `frame` is null unless it has a goal.
Case complete_case(const SweepPoint& point, const Topology& topology, const GoalFrame* frame = nullptr);

/// The group of a transfer that gives none. As in a pattern, ranks on one device keep their own queues.
std::size_t issuing_rank(const Schedule& schedule, const Transfer& transfer, const WorkingEnd& by);

}  // namespace xferlab::planner
