#include "api/copies/overlap.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "api/public_errors.hpp"

namespace xferlab::copies {
namespace {

using executor::Address;
using executor::Step;
using executor::Stride;
using executor::StridedCopy;

/// Any multiple of `step`, from none to `most`.
struct Term {
  std::int64_t step;
  std::int64_t most;
};

/// Searches for multiples of some steps whose sum is in a range. The largest step goes first, since in a regular array
/// that leaves only one or two choices.
class SumSearch {
 public:
  explicit SumSearch(std::vector<Term> terms) {
    std::ranges::sort(terms, {}, &Term::step);
    for (const Term& term : terms) {
      if (term.step == 0) continue;
      if (levels_.empty() || levels_.back().term.step != term.step) {
        const Level below = levels_.empty() ? Level{} : levels_.back();
        levels_.push_back({{term.step, 0}, below.total, std::gcd(below.divisor, term.step)});
      }
      levels_.back().term.most += term.most;
      levels_.back().total += term.step * term.most;
    }
  }

  bool reaches(std::int64_t low, std::int64_t high) { return search(levels_.size(), low, high); }

 private:
  /// A term, with facts of it and the smaller ones together.
  struct Level {
    Term term{};
    std::int64_t total = 0;
    std::int64_t divisor = 0;
  };

  bool search(std::size_t count, std::int64_t low, std::int64_t high) {
    if (high < 0 || low <= 0) return high >= 0;
    if (count == 0) return false;
    const auto& [term, total, divisor] = levels_[count - 1];
    if (low > total || high / divisor * divisor < low) return false;
    const std::int64_t needed = std::max<std::int64_t>(0, low - (total - term.step * term.most));
    for (std::int64_t times = (needed + term.step - 1) / term.step; times <= std::min(term.most, high / term.step);
         ++times) {
      if (--tries_left_ == 0)
        throw api::BadCall("the strides are too irregular to show that the arrays do not overlap");
      if (search(count - 1, low - times * term.step, high - times * term.step)) return true;
    }
    return false;
  }

  std::vector<Level> levels_;
  std::size_t tries_left_ = 20'000'000;
};

Term term_of(const Stride& axis, Step end) { return {std::abs(axis.*end), static_cast<std::int64_t>(axis.count) - 1}; }

}  // namespace

bool share_a_byte(const StridedCopy& a, Step a_end, const StridedCopy& b, Step b_end) {
  const auto [a_low, a_high] = a.extent(a_end);
  const auto [b_low, b_high] = b.extent(b_end);
  if (a_high <= b_low || b_high <= a_low) return false;
  // One array is walked up from its first byte, and the other down from its last.
  std::vector<Term> terms;
  terms.reserve(a.axes.size() + b.axes.size());
  for (const Stride& axis : a.axes) terms.push_back(term_of(axis, a_end));
  for (const Stride& axis : b.axes) terms.push_back(term_of(axis, b_end));
  const auto apart = static_cast<std::int64_t>(b_high - 1 - a_low);
  return SumSearch(std::move(terms)).reaches(apart - static_cast<std::int64_t>(a.width + b.width - 2), apart);
}

bool writes_a_byte_twice(const StridedCopy& copy) {
  const auto width = static_cast<std::int64_t>(copy.width);
  std::int64_t below = 0;  // how far the earlier axes reach
  for (std::size_t last = 0; last < copy.axes.size(); ++last) {
    // Two runs differ on this axis, by at least one step, and on no later one.
    const Term own = term_of(copy.axes[last], &Stride::to);
    if (own.most != 0 && own.step < below + width) {
      std::vector<Term> terms{{own.step, own.most - 1}};
      for (const Stride& axis : std::span(copy.axes).first(last)) terms.push_back(term_of(axis, &Stride::to));
      for (Term& term : std::span(terms).subspan(1)) term.most *= 2;
      if (SumSearch(std::move(terms)).reaches(below - own.step - width + 1, below - own.step + width - 1)) return true;
    }
    below += own.step * own.most;
  }
  return false;
}

std::optional<std::pair<CopyEnd, CopyEnd>> find_overlap(std::span<const StridedCopy> copies, bool sources) {
  struct EndExtent {
    Address low;
    Address high;
    CopyEnd end;
  };
  std::vector<EndExtent> extents;
  extents.reserve(2 * copies.size());
  for (std::size_t i = 0; i < copies.size(); ++i) {
    for (const Step end : {&Stride::to, &Stride::from}) {
      if (copies[i].width == 0 || (!sources && end == &Stride::from)) continue;
      const auto [low, high] = copies[i].extent(end);
      extents.push_back({low, high, {i, end}});
    }
  }
  std::ranges::sort(extents, {}, &EndExtent::low);
  std::vector<EndExtent> written;  // those that reach past the start of the next
  std::vector<EndExtent> read;
  const auto sharer_among = [&copies](std::vector<EndExtent>& open, const EndExtent& next) -> const EndExtent* {
    std::erase_if(open, [&next](const EndExtent& one) { return one.high <= next.low; });
    const auto found = std::ranges::find_if(open, [&](const EndExtent& one) {
      return share_a_byte(copies[one.end.copy], one.end.end, copies[next.end.copy], next.end.end);
    });
    return found == open.end() ? nullptr : &*found;
  };
  for (const EndExtent& next : extents) {
    const bool writes = next.end.end == &Stride::to;
    if (const EndExtent* other = sharer_among(written, next)) return std::pair(other->end, next.end);
    if (const EndExtent* other = writes ? sharer_among(read, next) : nullptr) return std::pair(next.end, other->end);
    (writes ? written : read).push_back(next);
  }
  return std::nullopt;
}

}  // namespace xferlab::copies
