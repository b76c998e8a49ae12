#include "executor/engines/strided_copy.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace xferlab::executor {
namespace {

Bytes times(Bytes count, std::int64_t step) { return count * static_cast<Bytes>(step); }

}  // namespace

Bytes StridedCopy::run_count() const {
  Bytes count = 1;
  for (const Stride& axis : axes) count *= axis.count;
  return count;
}

std::pair<Address, Address> StridedCopy::extent(Step end) const {
  std::pair range(start(end), start(end) + width);
  for (const Stride& axis : axes) (axis.*end < 0 ? range.first : range.second) += times(axis.count - 1, axis.*end);
  return range;
}

Bytes StridedCopy::step_bits() const {
  Bytes bits = 0;
  for (const Stride& axis : axes) bits |= static_cast<Bytes>(axis.from) | static_cast<Bytes>(axis.to);
  return bits;
}

void StridedCopy::pack(Step end, Address address) {
  start(end) = address;
  Bytes step = width;
  for (Stride& axis : axes) axis.*end = static_cast<std::int64_t>(std::exchange(step, step * axis.count));
}

void StridedCopy::join_axes() {
  std::size_t kept = 0;
  for (const Stride axis : axes) {
    if (axis.count == 1) continue;
    const Stride last = kept == 0 ? Stride{width, 1, 1} : axes[kept - 1];
    if (times(1, axis.from) == times(last.count, last.from) && times(1, axis.to) == times(last.count, last.to)) {
      (kept == 0 ? width : axes[kept - 1].count) *= axis.count;
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
}

void StridedCopy::order_by(Step end) {
  for (Stride& axis : axes) {
    if (axis.*end >= 0) continue;
    from += times(axis.count - 1, axis.from);
    to += times(axis.count - 1, axis.to);
    axis = {axis.count, -axis.from, -axis.to};
  }
  // An axis that repeats the source goes last, so that it does not break up the runs.
  std::ranges::sort(axes, {}, [end](const Stride& axis) { return static_cast<Bytes>(axis.*end) - 1; });
  join_axes();
}

void StridedCopy::clip(Bytes begin, Bytes end, const std::function<void(StridedCopy&)>& visit) const {
  StridedCopy part;
  while (begin < end) {
    part = {to + begin % width, from + begin % width, std::min(width - begin % width, end - begin)};
    bool is_whole = part.width == width;  // so it can grow along the next axis
    Bytes slab = width;
    for (const Stride& axis : axes) {
      const Bytes index = begin / slab % axis.count;
      part.from += times(index, axis.from);
      part.to += times(index, axis.to);
      if (is_whole) {
        part.axes.push_back({std::min(axis.count - index, (end - begin) / slab), axis.from, axis.to});
        is_whole = part.axes.back().count == axis.count;
      }
      slab *= axis.count;
    }
    begin += part.bytes();
    visit(part);
  }
}

StridedCopy strided_copy(const Workspace& workspace, const Command& command, const Span& to) {
  StridedCopy copy{workspace.address(to), workspace.address(command.from.front()), command.bytes};
  if (!command.shape) return copy;
  copy.width = command.shape->width;
  for (const Axis& axis : {command.shape->rows, command.shape->planes}) {
    copy.axes.push_back(
        {axis.count, static_cast<std::int64_t>(axis.from_pitch), static_cast<std::int64_t>(axis.to_pitch)});
  }
  copy.join_axes();
  return copy;
}

void append_copy(std::vector<StridedCopy>& copies, StridedCopy copy) {
  if (StridedCopy* last = copies.empty() ? nullptr : &copies.back();
      last != nullptr && last->axes.empty() && copy.axes.empty() && last->to + last->width == copy.to &&
      last->from + last->width == copy.from) {
    last->width += copy.width;
  } else {
    copies.push_back(std::move(copy));
  }
}

}  // namespace xferlab::executor
