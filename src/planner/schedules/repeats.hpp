#pragma once

#include "model/schedule.hpp"

namespace xferlab::planner {

/// Runs the schedule `count` times, each once all of the one before is done. Each has its own copy of every buffer that
/// is written, so that a lost transfer cannot hide behind an earlier one.
void repeat_schedule(Schedule& schedule, std::size_t count);

}  // namespace xferlab::planner
