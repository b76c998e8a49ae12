#pragma once

#include "model/results.hpp"
#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// The columns that say what a case measures. They follow the transfers as planned, not the test's own words.
CaseInfo label_case(const Case& point, const Dispatch& dispatch, const Notes& notes, const Topology& topology);

}  // namespace xferlab::planner
