#pragma once

// The test data, as a function of position. Compiled for hosts and GPUs alike, so both fill and check the same bytes.

#include <cstdint>

#include "model/anywhere.hpp"

namespace xferlab {

/// What a transfer with no source writes. Four of them are a whole float.
inline constexpr std::uint8_t kFillByte = 0x4B;
inline constexpr std::uint64_t kFillSeed = 0;
inline constexpr unsigned kMaxTerms = 64;

/// The data of one source: at position p it gives the byte that the source held at p + shift (modulo 2^64).
struct Term {
  std::uint64_t seed;
  std::uint64_t shift;
};

struct Recipe {
  Term terms[kMaxTerms];  // NOLINT(*-avoid-c-arrays): read by device code
  unsigned count;
  bool floats;    // data are whole floats up to 2^15, so that kMaxTerms of them and one fill add exactly
  bool inverted;  // every bit is flipped: the poison
};

XFERLAB_ANYWHERE std::uint64_t scramble(std::uint64_t x) {
  x *= 0x9E3779B97F4A7C15ULL;
  x ^= x >> 32U;
  x *= 0xD6E8FEB86659FD93ULL;
  return x ^ (x >> 29U);
}

XFERLAB_ANYWHERE std::uint64_t pack_floats(float low, float high) {
  std::uint32_t low_bits = 0;
  std::uint32_t high_bits = 0;
  __builtin_memcpy(&low_bits, &low, sizeof low);
  __builtin_memcpy(&high_bits, &high, sizeof high);
  return low_bits | (std::uint64_t{high_bits} << 32U);
}

XFERLAB_ANYWHERE float low_float(std::uint64_t word) {
  const auto bits = static_cast<std::uint32_t>(word);
  float value = 0;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

XFERLAB_ANYWHERE std::uint64_t source_word(std::uint64_t seed, std::uint64_t index, bool floats) {
  const std::uint64_t bits = scramble(seed + index);
  if (!floats) return bits;
  return pack_floats(static_cast<float>(1 + static_cast<int>(bits & 0x7FFFU)),
                     static_cast<float>(1 + static_cast<int>(bits >> 49U)));
}

XFERLAB_ANYWHERE std::uint64_t term_word(const Term& term, std::uint64_t position, bool floats) {
  if (term.seed == kFillSeed) return kFillByte * 0x0101010101010101ULL;
  const std::uint64_t origin = position + term.shift;
  const auto skew = static_cast<unsigned>(origin % 8) * 8;
  const std::uint64_t low = source_word(term.seed, origin / 8, floats);
  return skew == 0 ? low : (low >> skew) | (source_word(term.seed, origin / 8 + 1, floats) << (64 - skew));
}

/// The eight bytes at `position`, a multiple of 8, as a little-endian word.
XFERLAB_ANYWHERE std::uint64_t recipe_word(const Recipe& recipe, std::uint64_t position) {
  std::uint64_t word = term_word(recipe.terms[0], position, recipe.floats);
  for (unsigned i = 1; i < recipe.count; ++i) {
    const std::uint64_t other = term_word(recipe.terms[i], position, recipe.floats);
    word = pack_floats(low_float(word) + low_float(other), low_float(word >> 32U) + low_float(other >> 32U));
  }
  return recipe.inverted ? ~word : word;
}

XFERLAB_ANYWHERE std::uint8_t recipe_byte(const Recipe& recipe, std::uint64_t position) {
  return static_cast<std::uint8_t>(recipe_word(recipe, position - position % 8) >> (position % 8 * 8));
}

}  // namespace xferlab
