#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/recipe.hpp"
#include "model/schedule.hpp"
#include "model/strided_map.hpp"

namespace xferlab {

inline bool operator==(const Term& a, const Term& b) { return a.seed == b.seed && a.shift == b.shift; }

/// An order that moving the data keeps. Fills come first.
inline bool operator<(const Term& a, const Term& b) {
  return a.seed != b.seed ? a.seed < b.seed : static_cast<std::int64_t>(a.shift - b.shift) < 0;
}

inline bool operator==(const Skip& a, const Skip& b) {
  return a.period == b.period && a.phase == b.phase && a.step == b.step;
}

/// What a run of bytes holds: these sources, at those offsets, summed.
struct Content {
  std::vector<Term> terms;  // sorted
  Numbers numbers = {};
  bool inverted = false;
  Skip skip = {};

  /// The same data after a copy from position `from` to position `to`.
  [[nodiscard]] Content moved(Bytes from, Bytes to) const;
  /// It refers to the terms, so this must outlive it.
  [[nodiscard]] Recipe recipe() const;
  /// What it holds from that position up to its next skip.
  [[nodiscard]] Content unskipped_at(Bytes position) const;
  /// Makes this the sum of both, neither of which skips. A sum with poison in it is poison.
  void add(const Content& other);
  bool operator==(const Content&) const = default;
};

/// Bytes [begin, end) of a buffer's allocation, counted from the start of its leading guard.
struct Extent {
  BufferId buffer = 0;
  Bytes begin = 0;
  Bytes end = 0;
  Content content;
  Bytes width = 0;  // with a pitch, it is only rows, of which the first starts at `begin` and the last ends at `end`
  Bytes pitch = 0;

  static Extent of(BufferId buffer, const Stripes& bytes, Content content);
  [[nodiscard]] Stripes stripes() const;
  [[nodiscard]] Recipe recipe() const;
};

/// The wrong bytes of an extent.
struct Damage {
  Bytes first = 0;  // position in the allocation
  Bytes count = 0;
  std::uint8_t found = 0;
};

/// The wrong bytes of one of a list of extents.
struct ExtentDamage {
  std::size_t extent = 0;
  Damage damage;
};

/// Where a piece of the rows `from` lands when they are copied to the rows `to`, and what it then holds.
void carry(const Stripes& piece, const Content& content, const Stripes& from, const Stripes& to,
           std::vector<Extent>& landed);
/// The same bytes as runs without gaps or skips, in order. Throws Unsupported if they are too many.
std::vector<Extent> plain_runs(std::vector<Extent> extents);
/// The bytes in which two contents differ, however each of them is written.
std::optional<Damage> mismatch(const Stripes& bytes, const Content& found, const Content& wanted);
/// Whether there are none. It is quick for contents that differ.
bool holds_same(const Stripes& bytes, const Content& found, const Content& wanted);

/// The widest data for which every partial sum of so many terms is exact in the type, in any order. At most kMaxTerms.
Numbers exact_numbers(ElementType type, std::size_t terms);

/// Writes the data of positions [position, position + out.size()), and leaves the gaps between rows as they are.
void render(const Recipe& recipe, Bytes position, std::span<std::byte> out);
std::optional<Damage> inspect(const Recipe& recipe, Bytes position, std::span<const std::byte> bytes);
/// Adds more damage to what was found before.
void accumulate(std::optional<Damage>& total, const std::optional<Damage>& later);
/// Keeps the damage of the earlier extent, or adds up that of one.
void keep_first(std::optional<ExtentDamage>& first, const std::optional<ExtentDamage>& other);

}  // namespace xferlab
