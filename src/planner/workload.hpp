#pragma once

#include <string>
#include <vector>

#include "model/plan.hpp"
#include "model/topology.hpp"
#include "planner/sweep.hpp"

namespace xferlab {

/// A case as buffers and transfers, before any engine is chosen.
struct Workload {
  Plan plan;
  Bytes size = 0;  // as the row gives it
  std::vector<std::string> notes;
  std::string stand_in;
  std::vector<Settings> transfer_settings;  // of each entry of `transfers`
};

/// The case's settings, with the transfer's own on top.
Settings transfer_settings(const Case& point, const TransferSpec& spec, const Bindings& bindings);

/// The case's own `transfers`, with `each` expanded and names resolved.
Workload listed_workload(const Case& point, const Topology& topology);

/// A transfer with no ends yet.
Transfer start_transfer(std::string name, bool exchange, const Settings& settings, const SourceLocation& where);

}  // namespace xferlab
