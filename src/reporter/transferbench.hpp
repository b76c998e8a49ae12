#pragma once

// The parts of --format transferbench.

#include <span>
#include <string>

#include "model/results.hpp"

namespace xferlab {

/// The executors and transfers of one case, or why it has no figures.
std::string transferbench_table(const CaseResult& result, bool csv, bool borders);
/// A numbered table for each case, among the ## lines that `remarks` hold.
std::string transferbench_tests(std::span<const CaseResult> cases, std::span<const std::string> remarks, bool csv,
                                bool borders);

}  // namespace xferlab
