#pragma once

// A pattern that its engine takes whole. There is no executor, and nothing to lower: the library orders the ranks.

#include "model/program.hpp"

namespace xferlab::executor {

Dispatch delegated_dispatch(std::shared_ptr<const Schedule> schedule, const Settings& settings);

/// A queue for each rank, which holds what the rank sends, receives, sums and copies for itself. Barriers part it into
/// stages, such as repeats, and all queues have the same number of those.
Program delegated_program(const Dispatch& dispatch, const Settings& settings);

}  // namespace xferlab::executor
