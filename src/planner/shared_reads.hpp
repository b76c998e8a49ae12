#pragma once

#include <vector>

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::planner {

/// How far `executor: auto` may regroup a transfer.
enum class Regrouping : std::uint8_t {
  none,              // its description has chosen
  own_destinations,  // they may share a command
  with_others        // it is a collective's, and may share one with other copies of the same bytes
};

/// Gives executor broadcast to the carriers that would otherwise read the same bytes again, if their engines gain by
/// it and can do so. `regroupings` has one for each transfer.
void share_reads(Dispatch& dispatch, const std::vector<Regrouping>& regroupings, const Settings& settings,
                 const Topology& topology);

}  // namespace xferlab::planner
