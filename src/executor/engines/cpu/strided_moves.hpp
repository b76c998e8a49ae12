#pragma once

#include "executor/engines/strided_copy.hpp"

namespace xferlab::executor {

/// Whether its runs are mostly whole lines, which are all that stores past the caches can write.
bool gains_by_streaming(const StridedCopy& copy);
/// With the calling thread. After stores past the caches, call finish_streaming.
void copy_on_host(const StridedCopy& copy, bool streams);

}  // namespace xferlab::executor
