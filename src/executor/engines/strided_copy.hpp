#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <vector>

#include "executor/platform.hpp"

namespace xferlab::executor {

/// One axis of a StridedCopy. Its steps are in bytes, and may be negative; the source's may be zero.
struct Stride {
  Bytes count = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;

  auto operator<=>(const Stride&) const = default;
};

/// One end of such a copy.
using Step = std::int64_t Stride::*;

/// A copy between addresses: a run of bytes, repeated along any number of axes. Its bytes are numbered in order, with
/// the first axis varying fastest.
struct StridedCopy {
  Address to = 0;
  Address from = 0;
  Bytes width = 0;  // of a run
  std::vector<Stride> axes = {};

  bool operator==(const StridedCopy&) const = default;

  [[nodiscard]] Bytes run_count() const;
  [[nodiscard]] Bytes bytes() const { return width * run_count(); }
  [[nodiscard]] Address& start(Step end) { return end == &Stride::from ? from : to; }
  [[nodiscard]] Address start(Step end) const { return end == &Stride::from ? from : to; }
  /// The lowest address of an end, and one past its highest.
  [[nodiscard]] std::pair<Address, Address> extent(Step end) const;
  /// A power of two divides this only if it divides every step.
  [[nodiscard]] Bytes step_bits() const;

  /// Moves one end to `address`, with its bytes side by side in their order.
  void pack(Step end, Address address);
  /// Joins the axes that continue one another, or the run, at both ends. Every byte keeps its number.
  void join_axes();
  /// Renumbers the bytes so that one end is walked upwards in memory, as far as it can be, and joins the axes.
  void order_by(Step end);

  /// Visits bytes [begin, end), in order, as a few copies.
  void clip(Bytes begin, Bytes end, const std::function<void(StridedCopy&)>& visit) const;
  /// Calls visit(to, from) with the start of each part that the first `inner` axes span.
  template <class Visit>
  void for_each_part(std::size_t inner, const Visit& visit) const {
    visit_parts(inner, axes.size(), to, from, visit);
  }

 private:
  template <class Visit>
  void visit_parts(std::size_t inner, std::size_t outer, Address there, Address here, const Visit& visit) const {
    if (outer <= inner) return visit(there, here);
    const Stride& axis = axes[outer - 1];
    for (Bytes i = 0; i < axis.count; ++i)
      visit_parts(inner, outer - 1, there + i * static_cast<Bytes>(axis.to), here + i * static_cast<Bytes>(axis.from),
                  visit);
  }
};

/// A copy command, from its source to one of its destinations.
StridedCopy strided_copy(const Workspace& workspace, const Command& command, const Span& to);

/// Adds a copy to a list. If it and the last are contiguous and adjoin at both ends, that one grows instead.
void append_copy(std::vector<StridedCopy>& copies, StridedCopy copy);

}  // namespace xferlab::executor
