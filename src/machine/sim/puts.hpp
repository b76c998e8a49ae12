#pragma once

#include "executor/engines/sdma/put_runner.hpp"
#include "machine/sim/world.hpp"

namespace xferlab::machine::sim {

/// Issuers in virtual time. They run the same producer as a GPU does, on the rings that RingConsumer decodes.
std::unique_ptr<executor::PutKernel> simulate_puts(World& world, Device device, Bytes word_bytes);

}  // namespace xferlab::machine::sim
