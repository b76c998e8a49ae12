#pragma once

// The test data, as a function of position. Compiled for hosts and GPUs alike, so both fill and check the same bytes.

#include <cstdint>

#include "model/element.hpp"

namespace xferlab {

inline constexpr std::uint64_t kFillSeed = 0;

/// The data of one source: at position p it gives the byte that the source held at p + shift (modulo 2^64).
struct Term {
  std::uint64_t seed;
  std::uint64_t shift;
};

/// Rows that were copied from another pitch. Every `period` bytes, their data skip `step` bytes (modulo 2^64).
struct Skip {
  std::uint64_t period;  // 0: they never do
  std::uint64_t phase;   // how far position 0 is into its period
  std::uint64_t step;
};

/// Bytes whose distance from `begin`, modulo `pitch`, is less than `width`. With no pitch, all bytes.
struct RowMask {
  std::uint64_t begin;
  std::uint64_t width;
  std::uint64_t pitch;
};

/// The sum of some sources' data. All sources are stretches of one stream of bytes.
struct Recipe {
  const Term* terms{};  // which it does not own, and none of which is a fill
  unsigned count{};
  Numbers numbers;
  bool filled{};    // a fill is among the terms
  bool inverted{};  // every bit is flipped: the poison
  Skip skip{};
  RowMask rows{};  // the others are neither filled nor checked
};

XFERLAB_ANYWHERE std::uint64_t scramble(std::uint64_t x) {
  x *= 0x9E3779B97F4A7C15ULL;
  x ^= x >> 32U;
  x *= 0xD6E8FEB86659FD93ULL;
  return x ^ (x >> 29U);
}

/// Where in the stream the term has position 0.
XFERLAB_ANYWHERE std::uint64_t start_of(const Term& term) { return term.seed * 8 + term.shift; }

/// The eight bytes of the stream from `origin` on.
XFERLAB_ANYWHERE std::uint64_t stream_word(std::uint64_t origin) {
  const auto skew = static_cast<unsigned>(origin % 8) * 8;
  const std::uint64_t low = scramble(origin / 8);
  return skew == 0 ? low : (low >> skew) | (scramble((origin + 8) / 8) << (64 - skew));
}

/// The number that an element's first two bytes of the stream stand for.
XFERLAB_ANYWHERE int drawn_number(std::uint32_t bits, std::uint32_t peak) {
  const int magnitude = 1 + static_cast<int>((bits & 0x7FFFU) * peak >> 15U);
  return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
}

/// What the sum starts from. Only a sum of f32 can have a fill in it.
XFERLAB_ANYWHERE int first_number(const Recipe& recipe) {
  return recipe.filled ? static_cast<int>(float_of(kFillByte * 0x01010101U)) : 0;
}

XFERLAB_ANYWHERE std::uint64_t summed_word(const Recipe& recipe, std::uint64_t position) {
  const int first = first_number(recipe);
  int sums[4] = {first, first, first, first};  // NOLINT(*-avoid-c-arrays): device code
  for (unsigned term = 0; term < recipe.count; ++term) {
    const std::uint64_t word = stream_word(start_of(recipe.terms[term]) + position);
    for (unsigned i = 0; i < 4; ++i)
      sums[i] += drawn_number(static_cast<std::uint32_t>(word >> 16 * i), recipe.numbers.peak);
  }
  std::uint64_t word = 0;
  for (unsigned i = 0; i < 4; ++i) {
    if (2 * i % element_bytes(recipe.numbers.type) == 0)
      word |= std::uint64_t{narrowed(recipe.numbers.type, static_cast<float>(sums[i]))} << 16 * i;
  }
  return word;
}

/// The eight bytes at `position`, where an element starts, if the data did not skip.
XFERLAB_ANYWHERE std::uint64_t unskipped_word(const Recipe& recipe, std::uint64_t position) {
  std::uint64_t word = kFillByte * 0x0101010101010101ULL;
  if (recipe.count != 0)
    word = recipe.numbers.peak == 0 ? stream_word(start_of(recipe.terms[0]) + position) : summed_word(recipe, position);
  return recipe.inverted ? ~word : word;
}

/// What the data have skipped by that position.
XFERLAB_ANYWHERE std::uint64_t skipped_at(const Skip& skip, std::uint64_t position) {
  return skip.period == 0 ? 0 : (position + skip.phase) / skip.period * skip.step;
}

/// How many of the next `most` bytes come before a skip.
XFERLAB_ANYWHERE std::uint64_t before_skip(const Skip& skip, std::uint64_t position, std::uint64_t most) {
  const std::uint64_t left = skip.period == 0 ? most : skip.period - (position + skip.phase) % skip.period;
  return left < most ? left : most;
}

/// The eight bytes at `position`, a multiple of 8, as a little-endian word.
XFERLAB_ANYWHERE std::uint64_t recipe_word(const Recipe& recipe, std::uint64_t position) {
  if (recipe.skip.period == 0) return unskipped_word(recipe, position);
  std::uint64_t word = 0;
  for (std::uint64_t done = 0; done < 8; done += before_skip(recipe.skip, position + done, 8 - done)) {
    const std::uint64_t rest = ~std::uint64_t{0} << 8 * done;
    word = (word & ~rest) | (unskipped_word(recipe, position + skipped_at(recipe.skip, position + done)) & rest);
  }
  return word;
}

XFERLAB_ANYWHERE std::uint8_t recipe_byte(const Recipe& recipe, std::uint64_t position) {
  return static_cast<std::uint8_t>(recipe_word(recipe, position - position % 8) >> (position % 8 * 8));
}

}  // namespace xferlab
