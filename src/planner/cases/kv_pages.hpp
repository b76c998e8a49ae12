#pragma once

#include "planner/cases/sweep.hpp"

namespace xferlab::planner {

/// Makes each transfer of a case with a `kv_cache` move all of its pages. `written` is what the test sets.
void cut_into_pages(SweepPoint& point, const Layer& written);

}  // namespace xferlab::planner
