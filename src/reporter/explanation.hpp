#pragma once

#include <span>

#include "machine/fabric/fabric.hpp"
#include "planner/planned_case.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

/// What the copies and the compute steps of a case take when each runs alone.
struct PartTimes {
  double copies_us = 0;
  double compute_us = 0;
  double margin_us = 0;  // of the two together
};

/// Why each case took its time. `results` are of these cases, with traces, and `parts` are by their ids.
std::string format_explanation(const Results& results, std::span<const planner::PlannedCase> cases,
                               const std::map<std::string, PartTimes>& parts, const machine::Fabric& fabric,
                               Format format, bool verbose);

}  // namespace xferlab::reporter
