#include "executor/engines/cpu/strided_moves.hpp"

#include <algorithm>
#include <cstdlib>

#include "executor/engines/cpu/moves.hpp"

namespace xferlab::executor {
namespace {

/// Whether each step of the first axis takes one end to another line, while the second axis stays in those lines.
bool transposes(const StridedCopy& copy) {
  constexpr std::int64_t kCacheLine = 64;
  const auto at = [&copy](Step end) {
    return std::abs(copy.axes[0].*end) >= kCacheLine && std::abs(copy.axes[1].*end) < kCacheLine;
  };
  return copy.axes.size() >= 2 && (at(&Stride::from) || at(&Stride::to));
}

}  // namespace

bool gains_by_streaming(const StridedCopy& copy) { return gains_by_streaming(Shape{copy.width, {}, {}}); }

void copy_on_host(const StridedCopy& copy, bool streams) {
  constexpr Bytes kCacheLinesInCache = 32;
  const VectorUnit& unit = vector_units().front();
  const VectorUnit* streaming = streams && unit.stream != nullptr && gains_by_streaming(copy) ? &unit : nullptr;
  const Stride first = copy.axes.empty() ? Stride{} : copy.axes.front();
  const Bytes most = transposes(copy) ? kCacheLinesInCache : first.count;
  for (Bytes row = 0; row < first.count; row += most) {
    const Axis rows{std::min(most, first.count - row), static_cast<Bytes>(first.from), static_cast<Bytes>(first.to)};
    copy.for_each_part(1, [&](Address to, Address from) {
      copy_plane(streaming, pointer_to(from + row * rows.from_pitch), pointer_to(to + row * rows.to_pitch), copy.width,
                 rows);
    });
  }
}

}  // namespace xferlab::executor
