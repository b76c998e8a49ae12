#pragma once

// What the host hands to a kernel that issues SDMA puts. Plain data, shared by host and device code.

#include <cstdint>

namespace xferlab::executor::sdma {

/// A ring that kernels write, by address. All five words are counts of bytes that never wrap.
struct SharedRing {
  std::uint64_t start;
  std::uint64_t bytes;  // a power of two
  std::uint64_t read;
  std::uint64_t write;
  std::uint64_t doorbell;
  std::uint64_t reserved;
  std::uint64_t committed;
};

enum class PutOp : std::uint8_t {
  end,
  put,             // a copy packet
  put_and_signal,  // then an atomic that adds 1 to `word`
  fused_put,       // the same in one packet; gfx1250 only
  ring_signal,     // the atomic alone
  stores,          // a copy by the kernel's own loads and stores
  await_signals,   // until `word` has had `count` of a run's `per_run` atomics
  await_reading,   // until the engine has read all that is committed
  wait,            // until `word` holds the number of the run
  announce,        // stores that number in `word`, once `count` issuers have arrived at `counter`
  stamp            // stores the clock in `word`
};

struct PutStep {
  PutOp op;
  SharedRing ring;
  std::uint64_t from;
  std::uint64_t to;
  std::uint64_t bytes;
  std::uint64_t word;
  std::uint64_t counter;
  std::uint32_t count;
  std::uint32_t per_run;
};

/// What an issuer is waiting for.
enum class Stall : std::uint8_t { none, space, turn, signals, reading, other_queue };

struct PutLaunch {
  const PutStep* steps;
  const std::uint32_t* first_steps;  // of each issuer, whose steps finish with `end`
  std::uint32_t issuers;
  std::uint32_t threads;  // of each issuer
  std::uint32_t epoch;
  bool gfx1250;
  std::uint64_t time_limit;  // ticks for which an issuer waits at one place
  std::uint64_t stalls;      // a word for each issuer: its Stall if it gives up, with its step above the low byte
};

}  // namespace xferlab::executor::sdma
