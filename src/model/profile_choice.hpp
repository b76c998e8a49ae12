#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/keywords.hpp"
#include "base/units.hpp"

namespace xferlab {

/// A stretch of a profile, counted from its start.
struct ProfileWindow {
  Micros from{};
  std::optional<Micros> to;
};

/// Streams of a profile, by its own numbers. What is left out matches any.
struct StreamChoice {
  std::optional<std::uint64_t> gpu;
  std::optional<std::uint64_t> stream;
};

enum class Pace : std::uint8_t { back_to_back, recorded };
constexpr auto keywords(Pace /*tag*/) {
  using enum Pace;
  return std::array{Keyword{back_to_back, "back-to-back"}, Keyword{recorded, "recorded"}, Keyword{back_to_back, "b2b"}};
}

}  // namespace xferlab
