#pragma once

#include "base/keywords.hpp"

namespace xferlab::executor {

/// Whether loads and stores ask the caches not to keep their lines.
enum class Hints : std::uint8_t { automatic, none, streaming };
constexpr auto keywords(Hints /*tag*/) {
  using enum Hints;
  return std::array{Keyword{automatic, "auto"}, Keyword{none, "none"}, Keyword{streaming, "streaming"},
                    Keyword{streaming, "non-temporal"}};
}

/// Shared by the engines that have `cache_hints`.
struct Caching {
  Hints hints{};
};

}  // namespace xferlab::executor
