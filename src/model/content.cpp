#include "model/content.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace xferlab {
namespace {

constexpr Bytes kWord = sizeof(std::uint64_t);

/// The stream's own words are stored whole, wherever in `out` they fall, since that vectorises.
XFERLAB_WIDEST_VECTORS void render_plain_words(std::uint64_t first, std::uint64_t flip, std::byte* out, Bytes words) {
  const Bytes lead = (kWord - first % kWord) % kWord;
  if (lead != 0 && words != 0) {
    --words;
    for (const Bytes edge : {Bytes{0}, words * kWord}) {
      const std::uint64_t word = stream_word(first + edge) ^ flip;
      std::memcpy(out + edge, &word, kWord);
    }
  }
  for (Bytes i = 0; i < words; ++i) {
    const std::uint64_t word = scramble((first + lead + i * kWord) / kWord) ^ flip;
    std::memcpy(out + lead + i * kWord, &word, kWord);
  }
}

constexpr Bytes kBlockWords = 256;

/// As summed_word, but a term at a time, which vectorises.
template <ElementType Type>
[[gnu::always_inline]] inline void render_block(const Recipe& recipe, Bytes position, std::byte* out, Bytes words) {
  using Element = std::conditional_t<Type == ElementType::f32, std::uint32_t, std::uint16_t>;
  constexpr Bytes kCount = kBlockWords * kWord / sizeof(Element);
  // NOLINTBEGIN(*-member-init): written before they are read
  std::array<std::uint64_t, kBlockWords + 1> stream;
  std::array<Element, kCount> elements;
  std::array<int, kCount> sums;
  // NOLINTEND(*-member-init)
  const Bytes count = words * kWord / sizeof(Element);
  const std::uint32_t peak = recipe.numbers.peak;
  std::fill_n(sums.begin(), count, first_number(recipe));
  for (const Term& term : std::span(recipe.terms, recipe.count)) {
    const std::uint64_t start = start_of(term);
    for (Bytes i = 0; i <= words; ++i) stream[i] = scramble((start + position + i * kWord) / kWord);
    std::memcpy(elements.data(), &std::as_bytes(std::span(stream))[start % kWord], words * kWord);
    for (Bytes i = 0; i < count; ++i) sums[i] += drawn_number(elements[i], peak);
  }
  const std::uint32_t flip = recipe.inverted ? ~0U : 0;
  for (Bytes i = 0; i < count; ++i)
    elements[i] = static_cast<Element>(narrowed(Type, static_cast<float>(sums[i])) ^ flip);
  std::memcpy(out, elements.data(), words * kWord);
}

XFERLAB_WIDEST_VECTORS void render_numbers(const Recipe& recipe, Bytes position, std::byte* out, Bytes words) {
  using enum ElementType;
  for (Bytes done = 0; done < words * kWord; done += kBlockWords * kWord) {
    const Bytes length = std::min(kBlockWords, words - done / kWord);
    if (recipe.numbers.type == f32) render_block<f32>(recipe, position + done, out + done, length);
    if (recipe.numbers.type == f16) render_block<f16>(recipe, position + done, out + done, length);
    if (recipe.numbers.type == bf16) render_block<bf16>(recipe, position + done, out + done, length);
  }
}

void render_words(const Recipe& recipe, Bytes position, std::byte* out, Bytes words) {
  if (recipe.count != 0 && recipe.numbers.peak != 0) {
    render_numbers(recipe, position, out, words);
  } else if (recipe.count != 0) {
    render_plain_words(start_of(*recipe.terms) + position, recipe.inverted ? ~0ULL : 0, out, words);
  } else {
    for (Bytes i = 0; i < words; ++i) {
      const std::uint64_t word = unskipped_word(recipe, position + i * kWord);
      std::memcpy(out + i * kWord, &word, kWord);
    }
  }
}

/// As if the data did not skip.
void render_run(const Recipe& recipe, Bytes position, std::span<std::byte> out) {
  const auto render_part = [&recipe](Bytes at, std::span<std::byte> part) {
    if (part.empty()) return;
    const std::uint64_t word = unskipped_word(recipe, at - at % kWord) >> (at % kWord * 8);
    std::memcpy(part.data(), &word, part.size());
  };
  const Bytes head = std::min<Bytes>(out.size(), (kWord - position % kWord) % kWord);
  const Bytes body = (out.size() - head) / kWord * kWord;
  render_part(position, out.first(head));
  render_words(recipe, position + head, out.data() + head, body / kWord);
  render_part(position + head + body, out.subspan(head + body));
}

/// Calls visit(position, length) for runs of those bytes within which the data do not skip.
template <class Visit>
void between_skips(const Stripes& bytes, const Skip& skip, const Visit& visit) {
  for (Bytes row = 0; row < bytes.count; ++row) {
    const Bytes end = bytes.row(row).end();
    for (Bytes at = end - bytes.width; at < end;) {
      const Bytes length = before_skip(skip, at, end - at);
      visit(at, length);
      at += length;
    }
  }
}

/// The same for the recipe's rows within [begin, end).
template <class Visit>
void for_each_run(const Recipe& recipe, Bytes begin, Bytes end, const Visit& visit) {
  const auto& [first, width, pitch] = recipe.rows;
  const Stripes rows = pitch == 0 ? Stripes{begin, end - begin} : Stripes{first, width, end / pitch + 1, pitch};
  rows.clip(begin, end, [&](const Stripes& part) { between_skips(part, recipe.skip, visit); });
}

void shift_terms(Content& content, std::uint64_t distance) {
  for (Term& term : content.terms) {
    if (term.seed != kFillSeed) term.shift += distance;
  }
}

bool has_source(const Content& content) {
  return std::ranges::any_of(content.terms, [](const Term& term) { return term.seed != kFillSeed; });
}

/// Rows that land at another pitch, and within each of which the data do not skip.
Extent repitched(const Stripes& piece, const Content& content, const Stripes& target) {
  Content result = content.unskipped_at(piece.begin).moved(piece.begin, target.begin);
  const std::uint64_t step = piece.pitch + content.skip.step - target.pitch;
  if (step != 0 && has_source(result)) {
    result.skip = {target.pitch, (target.pitch - target.begin % target.pitch) % target.pitch, step};
    shift_terms(result, 0 - skipped_at(result.skip, target.begin));
  }
  return Extent::of(0, target, std::move(result));
}

}  // namespace

Content Content::moved(Bytes from, Bytes to) const {
  Content result = *this;
  std::uint64_t distance = from - to;
  if (skip.period != 0) {
    result.skip.phase = (from + skip.phase + skip.period - to % skip.period) % skip.period;
    distance += skipped_at(skip, from) - skipped_at(result.skip, to);
  }
  shift_terms(result, distance);
  return result;
}

Content Content::unskipped_at(Bytes position) const {
  Content result = *this;
  shift_terms(result, skipped_at(std::exchange(result.skip, {}), position));
  return result;
}

Recipe Content::recipe() const {
  const auto fills = static_cast<std::size_t>(std::ranges::count(terms, kFillSeed, &Term::seed));
  return {terms.data() + fills, static_cast<unsigned>(terms.size() - fills), numbers, fills != 0, inverted, skip, {}};
}

void Content::add(const Content& other) {
  std::vector<Term> both(terms.size() + other.terms.size());
  std::merge(terms.begin(), terms.end(), other.terms.begin(), other.terms.end(), both.begin());
  terms = std::move(both);
  inverted = inverted || other.inverted;
}

Extent Extent::of(BufferId buffer, const Stripes& bytes, Content content) {
  const bool gaps = bytes.has_gaps();
  return {buffer, bytes.begin, bytes.end(), std::move(content), gaps ? bytes.width : 0, gaps ? bytes.pitch : 0};
}

Stripes Extent::stripes() const {
  return pitch == 0 ? Stripes{begin, end - begin} : Stripes{begin, width, divide_up(end - begin, pitch), pitch};
}

Recipe Extent::recipe() const {
  Recipe result = content.recipe();
  result.rows = {begin, width, pitch};
  return result;
}

void carry(const Stripes& piece, const Content& content, const Stripes& from, const Stripes& to,
           std::vector<Extent>& landed) {
  const auto move_whole = [&](Stripes part) {
    const Bytes row = from.count == 1 ? 0 : (part.begin - from.begin) / from.pitch;
    const Bytes start = std::exchange(part.begin, to.row(row).begin + part.begin - from.row(row).begin);
    landed.push_back(Extent::of(0, part, content.moved(start, part.begin)));
  };
  if (from.count == 1 || piece.count == 1 || piece.pitch != from.pitch || from.pitch == to.pitch) {
    move_whole(piece);
    return;
  }
  if (content.skip.period != 0 && content.skip.period != piece.pitch) {
    LoneRows().add(piece.count);
    for (Bytes row = 0; row < piece.count; ++row) move_whole(piece.row(row));
    return;
  }
  const Bytes row = (piece.begin - from.begin) / from.pitch;
  between_skips(piece.row(0), content.skip, [&](Bytes begin, Bytes width) {
    const Stripes target{to.row(row).begin + begin - from.row(row).begin, width, piece.count, to.pitch};
    landed.push_back(repitched({begin, width, piece.count, piece.pitch}, content, target));
  });
}

std::vector<Extent> plain_runs(std::vector<Extent> extents) {
  const auto is_plain = [](const Extent& extent) { return extent.pitch == 0 && extent.content.skip.period == 0; };
  if (!std::ranges::all_of(extents, is_plain)) {
    LoneRows lone;
    for (const Extent& extent : std::exchange(extents, {})) {
      between_skips(extent.stripes(), extent.content.skip, [&](Bytes begin, Bytes length) {
        lone.add(1);
        extents.push_back({extent.buffer, begin, begin + length, extent.content.unskipped_at(begin)});
      });
    }
  }
  if (!std::ranges::is_sorted(extents, {}, &Extent::begin)) std::ranges::stable_sort(extents, {}, &Extent::begin);
  return extents;
}

std::optional<Damage> mismatch(const Stripes& bytes, const Content& found, const Content& wanted) {
  if (found == wanted) return std::nullopt;
  const auto damage_at = [&found](Bytes first, Bytes count) {
    return Damage{first, count, recipe_byte(found.recipe(), first)};
  };
  if (!has_source(found) || found.terms.size() != wanted.terms.size()) return damage_at(bytes.begin, bytes.bytes());
  // They are equal wherever their skips make up for this.
  const std::uint64_t lead = found.terms.back().shift - wanted.terms.back().shift;
  Content aligned = wanted;
  aligned.skip = found.skip;
  shift_terms(aligned, lead);
  if (aligned != found) return damage_at(bytes.begin, bytes.bytes());
  std::optional<Damage> damage;
  between_skips(bytes, found.skip, [&](Bytes begin, Bytes width) {
    between_skips({begin, width}, wanted.skip, [&](Bytes at, Bytes length) {
      if (lead + skipped_at(found.skip, at) == skipped_at(wanted.skip, at)) return;
      if (!damage) damage = damage_at(at, 0);
      damage->count += length;
    });
  });
  return damage;
}

bool holds_same(const Stripes& bytes, const Content& found, const Content& wanted) {
  if (found.skip == wanted.skip) return found == wanted;
  return found.unskipped_at(bytes.begin) == wanted.unskipped_at(bytes.begin) && !mismatch(bytes, found, wanted);
}

Numbers exact_numbers(ElementType type, std::size_t terms) {
  // f32 is exact up to 2^24, most of which is left for a fill.
  constexpr std::array<std::size_t, 3> kRoom{1U << 21U, 1U << 11U, 1U << 8U};
  constexpr std::size_t kMostDrawn = 1U << 15U;
  return {type, static_cast<std::uint32_t>(std::min(kMostDrawn, kRoom.at(static_cast<std::size_t>(type)) / terms))};
}

void render(const Recipe& recipe, Bytes position, std::span<std::byte> out) {
  for_each_run(recipe, position, position + out.size(), [&](Bytes at, Bytes length) {
    render_run(recipe, at + skipped_at(recipe.skip, at), out.subspan(at - position, length));
  });
}

std::optional<Damage> inspect(const Recipe& recipe, Bytes position, std::span<const std::byte> bytes) {
  std::array<std::byte, 16 * kKiB> expected;  // NOLINT(*-member-init): rendered before it is read
  std::optional<Damage> damage;
  for_each_run(recipe, position, position + bytes.size(), [&](Bytes begin, Bytes run) {
    for (Bytes at = begin; at < begin + run; at += expected.size()) {
      const auto found = bytes.subspan(at - position, std::min<Bytes>(expected.size(), begin + run - at));
      render_run(recipe, at + skipped_at(recipe.skip, at), std::span(expected).first(found.size()));
      if (std::memcmp(expected.data(), found.data(), found.size()) == 0) continue;
      for (Bytes i = 0; i < found.size(); ++i) {
        if (found[i] != expected[i]) accumulate(damage, Damage{at + i, 1, std::to_integer<std::uint8_t>(found[i])});
      }
    }
  });
  return damage;
}

void accumulate(std::optional<Damage>& total, const std::optional<Damage>& later) {
  if (!total) {
    total = later;
  } else if (later) {
    const Bytes count = total->count + later->count;
    if (later->first < total->first) total = later;
    total->count = count;
  }
}

void keep_first(std::optional<ExtentDamage>& first, const std::optional<ExtentDamage>& other) {
  if (!other || (first && first->extent < other->extent)) return;
  std::optional<Damage> total = other->damage;
  if (first && first->extent == other->extent) accumulate(total, first->damage);
  first = {other->extent, total.value_or(Damage{})};
}

}  // namespace xferlab
