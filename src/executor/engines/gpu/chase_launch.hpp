#pragma once

// Shared with the device code, which is C++17.

#include <cstdint>

namespace xferlab::executor {

/// What one leg of a chase hands to the next. It is in GPU memory.
struct ChaseTrail {
  std::uint64_t at;
  std::uint64_t sum;  // of the offsets that the loads have led to
  std::uint64_t ticks;
};

/// One leg: some of a chase's loads, by one thread of one block.
struct ChaseLaunch {
  std::uint64_t start;  // the address of the chain's first line
  std::uint64_t line_bytes;
  std::uint64_t loads;
  std::uint32_t leg;
  std::uint32_t legs;
  std::uint32_t epoch;
  ChaseTrail* trail;
  // In host memory. The first leg waits at the gate, if there is one, and the last writes the others.
  const std::uint32_t* gate;
  std::uint64_t* ticks;
  std::uint32_t* checksum;
  std::uint32_t* signal;
};

}  // namespace xferlab::executor
