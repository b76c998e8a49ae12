#pragma once

#include "model/program.hpp"

namespace xferlab::executor {

/// One node's part of a program: its queues and their signals, and the transfers that its buffers' contents follow
/// from. Buffers keep their numbers, which the test data depend on.
Program share_of(const Program& whole, std::size_t node);

/// Equal for plans that do the same.
std::uint64_t fingerprint(const Program& program);

}  // namespace xferlab::executor
