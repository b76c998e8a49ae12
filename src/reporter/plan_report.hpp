#pragma once

#include <string>

#include "model/results.hpp"
#include "model/topology.hpp"
#include "reporter/plan_summary.hpp"
#include "sdma/translation.hpp"

namespace xferlab {

struct PlanReport {
  const PlannedRun& run;
  const Topology& topology;
  MachineRecord machine;
  bool packets = false;                              // show the ring words of sdma queues
  std::map<std::string, PlanSummary> abridged = {};  // by case, in place of plans that have been dropped
};

/// The ring words of a queue's first run; none unless it is an sdma queue and packets were asked for.
sdma::PacketStream planned_packets(const PlanReport& report, const Plan& plan, const sdma::AddressMap& addresses,
                                   const Queue& queue);

Page plan_page(const PlanReport& report);
std::string plan_json(const PlanReport& report);
std::string format_plan(const PlanReport& report, Format format);

}  // namespace xferlab
