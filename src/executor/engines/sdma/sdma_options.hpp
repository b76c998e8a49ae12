#pragma once

#include <map>
#include <memory>
#include "model/program.hpp"

namespace xferlab::executor {

/// Who writes an SDMA ring.
enum class Issuer : std::uint8_t { host, gpu };
constexpr auto keywords(Issuer /*tag*/) {
  return std::array{Keyword{Issuer::host, "host"}, Keyword{Issuer::gpu, "gpu"}};
}

/// The part of a kernel that issues a put.
enum class Scope : std::uint8_t { thread, warp, block };
constexpr auto keywords(Scope /*tag*/) {
  using enum Scope;
  return std::array{Keyword{thread, "thread"}, Keyword{warp, "warp"}, Keyword{block, "block"}, Keyword{warp, "wave"}};
}

/// What a kernel waits for after its puts.
enum class Completion : std::uint8_t { signal, read_pointer };
constexpr auto keywords(Completion /*tag*/) {
  using enum Completion;
  return std::array{Keyword{signal, "signal"}, Keyword{read_pointer, "read-pointer"}, Keyword{read_pointer, "quiet"}};
}

/// An unusual packet, or an open question about the hardware, that the sdma engine is to try.
enum class Probe : std::uint8_t {
  none,
  nop,
  trap,
  write,
  fused,
  wide_signals,
  any_swap,
  two_way_broadcast,
  poll_greater,
  poll_mask,
  poll_retries,
  read_pointer,
  destroy_parked
};

constexpr auto keywords(Probe /*tag*/) {
  using enum Probe;
  return std::array{Keyword{none, "none"},
                    Keyword{nop, "nop"},
                    Keyword{trap, "trap"},
                    Keyword{write, "write"},
                    Keyword{fused, "fused"},
                    Keyword{wide_signals, "wide-signals"},
                    Keyword{any_swap, "any-swap"},
                    Keyword{two_way_broadcast, "two-way-broadcast"},
                    Keyword{poll_greater, "poll-greater"},
                    Keyword{poll_mask, "poll-mask"},
                    Keyword{poll_retries, "poll-retries"},
                    Keyword{read_pointer, "read-pointer"},
                    Keyword{destroy_parked, "destroy-parked"}};
}

/// The SDMA engine that a GPU is to use for a peer.
struct EngineMap {
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> engines;  // by GPU and peer
  std::shared_ptr<const SourceText> file;                              // unless it was written in place
};

struct SdmaOptions {
  Issuer issuer{};
  Scope scope{};
  std::size_t channels = 1;
  Bytes min_chunk = 0;
  Bytes threshold = 0;
  std::size_t depth = 1;
  Completion completion{};
  EngineMap engine_map;
  Probe probe{};
  bool gang = false;
  bool may_hang = true;
};

inline const SdmaOptions& sdma_options(const Program& program) { return program.options.get<SdmaOptions>(); }

}  // namespace xferlab::executor
