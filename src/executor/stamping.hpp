#pragma once

#include "executor/offers.hpp"

namespace xferlab::executor {

/// The timestamps of a stamped program, in the order of its timestamp signals. The last two show what one costs.
enum class Stamp : std::uint8_t { fetched, copied, signalled, spare, last_spare };

/// A lowered program of one queue with timestamps around its copies and its signal. A timestamp drains the queue, so
/// this program is run apart from the one that is timed. Throws Unsupported.
Program with_timestamps(Program program, Offers& offers);

/// The signal that a stamp is stored in.
SignalId stamp_signal(const Program& stamped, Stamp stamp);

}  // namespace xferlab::executor
