#pragma once

#include <string>

#include "model/results.hpp"
#include "model/topology.hpp"
#include "reporter/page.hpp"
#include "sdma/translation.hpp"

namespace xferlab {

struct PlanReport {
  const PlannedRun& run;
  const Topology& topology;
  MachineRecord machine;
  bool packets = false;  // show the ring words of sdma queues
};

/// The ring words of a queue's first run; none unless it is an sdma queue and packets were asked for.
sdma::PacketStream planned_packets(const PlanReport& report, const Plan& plan, const sdma::AddressMap& addresses,
                                   const Queue& queue);

Page plan_page(const PlanReport& report);
std::string plan_json(const PlanReport& report);

}  // namespace xferlab
