#pragma once

#include <string>

#include "model/case_info.hpp"
#include "planner/cases/case.hpp"

namespace xferlab::planner {

/// Equal for the cases of a test that are the same to that degree.
std::string job_key(const Case& point, Sameness degree);
/// The same for rows, which may come from different tests and releases.
std::string job_key(const CaseInfo& info, Sameness degree);

}  // namespace xferlab::planner
