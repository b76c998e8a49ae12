#pragma once

#include <algorithm>
#include <vector>

#include "base/units.hpp"

namespace xferlab {

/// Items laid end to end, so that threads can take equal shares whether the items are few and long or many and short.
class EndToEnd {
 public:
  template <class Items, class Length>
  EndToEnd(const Items& items, const Length& length) {
    starts_.reserve(items.size() + 1);
    for (const auto& item : items) starts_.push_back(starts_.back() + length(item));
  }

  [[nodiscard]] Bytes bytes() const { return starts_.back(); }

  /// Calls visit(item, from, to) for each item's part of bytes [begin, end), which may reach past the last.
  template <class Visit>
  void for_each_part(Bytes begin, Bytes end, const Visit& visit) const {
    auto i = static_cast<std::size_t>(std::ranges::upper_bound(starts_, begin) - starts_.begin()) - 1;
    for (; starts_[i] < std::min(end, bytes()); ++i)
      visit(i, std::max(begin, starts_[i]) - starts_[i], std::min(end, starts_[i + 1]) - starts_[i]);
  }

 private:
  std::vector<Bytes> starts_{0};
};

}  // namespace xferlab
