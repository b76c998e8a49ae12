#pragma once

#include <optional>
#include "executor/engines/hints.hpp"
#include "model/engine_kind.hpp"

namespace xferlab::executor {

/// With `ll128` each line of data carries a flag, which a receiver polls.
enum class Protocol : std::uint8_t { plain, ll128 };
constexpr auto keywords(Protocol /*tag*/) {
  using enum Protocol;
  return std::array{Keyword{plain, "plain"}, Keyword{ll128, "ll128"}, Keyword{plain, "simple"}};
}

struct KernelOptions {
  std::optional<std::size_t> unroll;
  Protocol protocol{};
  bool recopy = false;
};

inline bool tunes_accesses(const EngineOptions& options) {
  return options.get<KernelOptions>().unroll || options.get<Caching>().hints != Hints::automatic;
}

}  // namespace xferlab::executor
