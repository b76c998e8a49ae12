#pragma once

#include "model/stop_flag.hpp"

namespace xferlab {

/// From now on Ctrl-C, SIGTERM and SIGHUP set the flag, so that armed queues are released and finished rows written.
StopFlag& catch_interrupts();
/// The same flag, which no signal sets until they are caught.
StopFlag& stop_flag();

}  // namespace xferlab
