#pragma once

#include "scheduler/session.hpp"

namespace xferlab {

/// From now on Ctrl-C, SIGTERM and SIGHUP set the flag, so that armed queues are released and finished rows written.
const StopFlag& catch_interrupts();

}  // namespace xferlab
