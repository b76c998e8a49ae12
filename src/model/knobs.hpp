#pragma once

// How engines go about their work. These hold for a whole case, and travel with its plan.

#include <array>
#include <optional>

#include "model/keywords.hpp"
#include "model/units.hpp"

namespace xferlab {

/// Whether loads and stores ask the caches not to keep their lines.
enum class Hints : std::uint8_t { automatic, none, streaming };
constexpr auto keywords(Hints /*tag*/) {
  using enum Hints;
  return std::array{Keyword{automatic, "auto"}, Keyword{none, "none"}, Keyword{streaming, "streaming"},
                    Keyword{streaming, "non-temporal"}};
}

/// With `ll128` each line of data carries a flag, which a receiver polls.
enum class Protocol : std::uint8_t { plain, ll128 };
constexpr auto keywords(Protocol /*tag*/) {
  using enum Protocol;
  return std::array{Keyword{plain, "plain"}, Keyword{ll128, "ll128"}, Keyword{plain, "simple"}};
}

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

struct Knobs {
  std::optional<std::size_t> threads;
  std::optional<std::size_t> unroll;
  Hints hints{};
  Protocol protocol{};
  Issuer issuer{};
  Scope scope{};
  std::size_t channels = 1;
  Bytes min_chunk = 0;
  Bytes threshold = 0;
  std::size_t depth = 1;
  Completion completion{};
  Bytes max_message = 0;
  std::optional<std::size_t> gid_index;
  std::size_t traffic_class = 0;
  std::size_t service_level = 0;
};

}  // namespace xferlab
