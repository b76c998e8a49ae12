#pragma once

#include "base/stop_flag.hpp"
#include "base/units.hpp"

namespace xferlab::cli {

/// From now on Ctrl-C, SIGTERM and SIGHUP set the flag, so that armed queues are released and finished rows written.
StopFlag& catch_interrupts();
/// The same flag, which no signal sets until they are caught.
StopFlag& stop_flag();

/// Sets the flag after so long. If the process is still there a few seconds later, it ends at once.
void set_deadline(Micros after);
bool deadline_has_passed();

}  // namespace xferlab::cli
