#pragma once

#include "executor/offers.hpp"

namespace xferlab::executor {

/// Throws Unsupported for more queues, or more behind a gate, than an engine holds.
void require_supported_queues(const Program& program, Offers& offers);

}  // namespace xferlab::executor
