#pragma once

#include <string>

#include "model/results.hpp"
#include "model/topology.hpp"
#include "reporter/page.hpp"

namespace xferlab {

struct PlanReport {
  const PlannedRun& run;
  const Topology& topology;
  MachineRecord machine;
};

Page plan_page(const PlanReport& report);
std::string plan_json(const PlanReport& report);

/// "buffer" or "buffer+offset", as a description spells it.
std::string span_text(const Plan& plan, const Span& span);

}  // namespace xferlab
