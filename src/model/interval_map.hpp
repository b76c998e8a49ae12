#pragma once

#include <iterator>
#include <map>
#include <utility>

#include "model/units.hpp"

namespace xferlab {

/// A value for every byte of [0, size), stored by runs.
template <class T>
class IntervalMap {
 public:
  IntervalMap(Bytes size, T initial) : size_(size) { runs_.emplace(0, std::move(initial)); }

  void assign(Bytes begin, Bytes end, T value) {
    const auto last = split(end);
    const auto first = split(begin);
    first->second = std::move(value);
    runs_.erase(std::next(first), last);
  }

  /// Calls visit(begin, end, value) for each run, clipped to [begin, end).
  template <class Visit>
  void read(Bytes begin, Bytes end, Visit&& visit) const {
    for (auto run = std::prev(runs_.upper_bound(begin)); run != runs_.end() && run->first < end; ++run) {
      const auto next = std::next(run);
      visit(std::max(begin, run->first), std::min(end, next == runs_.end() ? size_ : next->first), run->second);
    }
  }

  /// Calls change(value) for each run of exactly [begin, end).
  template <class Change>
  void update(Bytes begin, Bytes end, Change&& change) {
    const auto last = split(end);
    for (auto run = split(begin); run != last; ++run) change(run->second);
  }

  [[nodiscard]] Bytes size() const { return size_; }

 private:
  auto split(Bytes at) {
    if (at >= size_) return runs_.end();
    const auto run = std::prev(runs_.upper_bound(at));
    return run->first == at ? run : runs_.emplace_hint(std::next(run), at, run->second);
  }

  Bytes size_;
  std::map<Bytes, T> runs_;
};

}  // namespace xferlab
