#include "model/content.hpp"

#include <algorithm>
#include <array>
#include <cstring>

// Wide multiplies make filling and checking several times faster. The sanitizers' runtimes cannot resolve clones.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define XFERLAB_WIDEST_VECTORS __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define XFERLAB_WIDEST_VECTORS
#endif

namespace xferlab {
namespace {

constexpr Bytes kWord = sizeof(std::uint64_t);

XFERLAB_WIDEST_VECTORS void render_plain_words(std::uint64_t first, std::uint64_t flip, std::byte* out, Bytes words) {
  for (Bytes i = 0; i < words; ++i) {
    const std::uint64_t word = scramble(first + i) ^ flip;
    std::memcpy(out + i * kWord, &word, kWord);
  }
}

void render_words(const Recipe& recipe, Bytes position, std::byte* out, Bytes words) {
  const Term& term = recipe.terms[0];
  if (recipe.count == 1 && !recipe.floats && term.seed != kFillSeed && term.shift % kWord == 0) {
    render_plain_words(term.seed + (position + term.shift) / kWord, recipe.inverted ? ~0ULL : 0, out, words);
    return;
  }
  for (Bytes i = 0; i < words; ++i) {
    const std::uint64_t word = recipe_word(recipe, position + i * kWord);
    std::memcpy(out + i * kWord, &word, kWord);
  }
}

}  // namespace

Content Content::moved(Bytes from, Bytes to) const {
  Content result = *this;
  for (auto& term : result.terms) {
    if (term.seed != kFillSeed) term.shift += from - to;
  }
  return result;
}

Recipe Content::recipe() const {
  Recipe result{};
  result.count = static_cast<unsigned>(std::min<std::size_t>(terms.size(), kMaxTerms));
  std::copy_n(terms.begin(), result.count, std::begin(result.terms));
  result.floats = floats;
  result.inverted = inverted;
  return result;
}

bool Content::operator==(const Content& other) const {
  const auto same = [](const Term& a, const Term& b) { return a.seed == b.seed && a.shift == b.shift; };
  return floats == other.floats && inverted == other.inverted && std::ranges::equal(terms, other.terms, same);
}

void render(const Recipe& recipe, Bytes position, std::span<std::byte> out) {
  const Bytes head = std::min<Bytes>(out.size(), round_up(position, kWord) - position);
  const Bytes words = (out.size() - head) / kWord;
  for (Bytes i = 0; i < head; ++i) out[i] = std::byte{recipe_byte(recipe, position + i)};
  render_words(recipe, position + head, out.data() + head, words);
  for (Bytes i = head + words * kWord; i < out.size(); ++i) out[i] = std::byte{recipe_byte(recipe, position + i)};
}

std::optional<Damage> inspect(const Recipe& recipe, Bytes position, std::span<const std::byte> bytes) {
  std::array<std::byte, 16 * kKiB> expected;  // NOLINT(*-member-init): rendered before it is read
  std::optional<Damage> damage;
  for (Bytes done = 0; done < bytes.size(); done += expected.size()) {
    const Bytes length = std::min<Bytes>(expected.size(), bytes.size() - done);
    render(recipe, position + done, std::span(expected).first(length));
    if (std::memcmp(expected.data(), &bytes[done], length) == 0) continue;
    for (Bytes i = 0; i < length; ++i) {
      const std::byte found = bytes[done + i];
      if (found != expected[i])
        accumulate(damage, Damage{position + done + i, 1, std::to_integer<std::uint8_t>(found)});
    }
  }
  return damage;
}

void accumulate(std::optional<Damage>& total, const std::optional<Damage>& later) {
  if (!total) {
    total = later;
  } else if (later) {
    total->count += later->count;
  }
}

XFERLAB_WIDEST_VECTORS std::uint32_t checksum(std::span<const std::byte> bytes) {
  std::uint32_t sum = 0;
  for (std::size_t i = 0; i < bytes.size() / sizeof sum; ++i) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[i * sizeof word], sizeof word);
    sum += word;
  }
  return sum;
}

}  // namespace xferlab
