#pragma once

#include "executor/offers.hpp"

namespace xferlab::executor {

/// Turns queues of bare copies and swaps into runnable ones: adds gates, waits, barriers and signals, and fixes the
/// order of submission.
void lower(Program& program, Offers& offers);

}  // namespace xferlab::executor
