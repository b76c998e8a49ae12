#pragma once

#include <span>

#include "machine/fabric/fabric.hpp"
#include "planner/planned_case.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

inline constexpr std::array kExplanationFormats{Format::table, Format::json, Format::markdown, Format::html};

/// Why each case took its time. `results` are of these cases, with traces.
std::string format_explanation(const Results& results, std::span<const planner::PlannedCase> cases,
                               const machine::Fabric& fabric, Format format, bool verbose);

}  // namespace xferlab::reporter
