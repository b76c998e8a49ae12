#pragma once

// Cases whose pattern goes whole to a library of collectives, to which most ways of moving data mean nothing.

#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

/// Whether the pattern is handed whole to its engine, a library that finds its own schedule.
bool is_delegated(const Settings& settings);

/// Whether the key is set, and says how to move the data in a way that the case's library would not follow.
bool library_ignores(const Key& key, const Settings& settings);

/// Takes from the library's cases of one job the keys that were written for other engines, and then leaves one of those
/// that have become equal. A key that was plainly meant for the library stays, and is refused later.
void merge_library_cases(std::vector<SweepPoint>& job);

/// A library takes no two ranks on one GPU. So where other engines put several on a lone one, it gets one. True if that
/// is so.
bool take_lone_gpu_once(SweepPoint& point);

}  // namespace xferlab::planner
