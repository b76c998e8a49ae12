#pragma once

#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

/// The timestamps of a stamped plan, in the order of its timestamp signals. The last two show what one costs.
enum class Stamp : std::uint8_t { fetched, copied, signalled, spare, last_spare };

/// A lowered plan of one queue with timestamps around its copies and its signal. A timestamp drains the queue, so
/// this plan is run apart from the one that is timed. Throws Unsupported.
Plan with_timestamps(Plan plan, const Topology& topology);

/// The signal that a stamp is stored in.
SignalId stamp_signal(const Plan& stamped, Stamp stamp);

}  // namespace xferlab
