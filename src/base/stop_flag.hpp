#pragma once

#include <atomic>

namespace xferlab {

/// Set from a signal handler to end a run early.
using StopFlag = std::atomic<bool>;

}  // namespace xferlab
