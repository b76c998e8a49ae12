#pragma once

// The loops behind sum_range.

#include <array>

#include "executor/engines/cpu/moves.hpp"

namespace xferlab::executor {

/// Two cache lines.
inline constexpr Bytes kSumStep = 128;

void sum_portably(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end);
#if defined(__x86_64__)
[[gnu::target("avx2,f16c")]] void sum_avx2(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end);
[[gnu::target("avx512f")]] void sum_avx512(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end);
#endif

/// Keeps the processor's arithmetic busy, and touches no memory.
inline void multiply_and_add(int steps) {
  std::array<float, 32> values{};
  for (int step = 0; step < steps; ++step) {
    for (float& value : values) value = value * 0.999F + 0.5F;
    asm volatile("" : "+m"(values));
  }
}

}  // namespace xferlab::executor
