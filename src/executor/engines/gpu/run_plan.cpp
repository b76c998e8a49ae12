#include "executor/engines/gpu/run_plan.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "executor/engines/gpu/program.hpp"

namespace xferlab::executor {
namespace {

Bytes alignment_of(Bytes bits, Bytes most) { return Bytes{1} << std::countr_zero(bits | most); }

Runs runs_of_words(const StridedCopy& copy, Bytes items, Bytes word) {
  Runs runs{};
  runs.start = {copy.from, copy.to};
  runs.bytes = static_cast<std::uint32_t>(copy.width);
  runs.word = static_cast<std::uint8_t>(word);
  runs.cells = divisor(copy.width / word);
  runs.all_cells = static_cast<std::uint32_t>(runs.cells.value * copy.run_count() * items);
  runs.axes = static_cast<std::uint8_t>(copy.axes.size());
  std::ranges::transform(copy.axes, std::begin(runs.axis), [](const Stride& axis) {
    return RunAxis{divisor(axis.count), static_cast<Bytes>(axis.from), static_cast<Bytes>(axis.to)};
  });
  return runs;
}

void set_cells(Runs& runs, Bytes cells) {
  runs.all_cells = static_cast<std::uint32_t>(runs.all_cells / runs.cells.value * cells);
  runs.cells = divisor(cells);
}

Bytes bits_of(const StridedCopy& copy) { return copy.from | copy.to | copy.width | copy.step_bits(); }

/// How many bytes of one end follow one another, across the gaps of the other.
Bytes packed_length(const StridedCopy& copy, Step end) {
  Bytes length = copy.width;
  for (const Stride& axis : copy.axes) {
    if (static_cast<Bytes>(axis.*end) != length) break;
    length *= axis.count;
  }
  return length;
}

/// Cuts the outermost axis that is long enough, if there is one.
void cut_into_strips(Runs& runs) {
  for (unsigned number = runs.axes; number-- > 0;) {
    Divisor& count = runs.axis[number].count;
    const bool keeps_warps_together = number != 0 || count.value * runs.cells.value >= 32 * kStrips;
    if ((count.value % kStrips != 0 && count.value < 4 * kStrips) || !keeps_warps_together) continue;
    runs.order = WordOrder::strips;
    runs.strip_axis = static_cast<std::uint8_t>(number);
    runs.strip_total = std::exchange(count, divisor(divide_up(count.value, kStrips))).value;
    runs.all_cells = runs.all_cells / runs.strip_total * count.value;
    return;
  }
}

}  // namespace

Runs plan_runs(const StridedCopy& copy, Heading heading, const TableFacts& table) {
  const Bytes bits = bits_of(copy) | table.bits;
  const Bytes word = alignment_of(bits, kVectorBytes);
  Runs runs = runs_of_words(copy, table.items, word);
  runs.table = table.kind;

  const Step far_end = heading == Heading::inward ? &Stride::from : &Stride::to;
  const Bytes packed = packed_length(copy, far_end);
  if (heading != Heading::within && word < kVectorBytes && copy.width < 8 * kLinkLine && packed >= std::max(8 * kLinkLine, 2 * copy.width)) {
    if (word > 2) return runs;  // a warp's words already fill a line
    runs.order = WordOrder::quads;
    runs.lead = static_cast<std::uint8_t>(copy.start(far_end) % kLinkLine / word);
    return runs;
  }

  // Ragged cells pay for two edges in each run, and words for being narrow, or for splitting the lines of a link.
  const bool by_lines = heading != Heading::within && copy.width >= 2 * kLinkLine;
  const bool splits_lines = by_lines && alignment_of(bits, kLinkLine) < kLinkLine;
  // Over a link, words would also ask for one short row in several requests.
  const bool reads_gaps = heading == Heading::inward && (copy.axes.empty() || static_cast<Bytes>(copy.axes.front().from) != copy.width);
  const bool is_narrow = word < kVectorBytes && copy.width >= (reads_gaps ? 3 : 64) * word;
  if (!splits_lines && !is_narrow) {
    constexpr Bytes kFillsGpu = 1U << 18U;  // cells
    if (heading == Heading::within && word < kVectorBytes && table.kind == RunTable::none && runs.all_cells >= kFillsGpu)
      cut_into_strips(runs);
    return runs;
  }
  runs.word = 0;
  runs.line = static_cast<std::uint8_t>(by_lines ? kLinkLine : kVectorBytes);
  runs.lines_of_source = heading == Heading::inward;
  // A run may start at the last byte of a vector at both ends, and in the last vector of a line.
  const Bytes in_line = runs.line / kVectorBytes;
  set_cells(runs, round_up((copy.width + 2 * (kVectorBytes - word) - 1) / kVectorBytes + in_line, in_line));
  runs.read_exactly_from = table.ends_mid_vector ? 0 : ~Address{0};
  if (table.kind == RunTable::none) runs.read_exactly_from = copy.extent(&Stride::from).second & ~Address{kVectorBytes - 1};
  return runs;
}

Runs plan_word_runs(const StridedCopy& copy, Bytes bits) {
  return runs_of_words(copy, 1, alignment_of(bits_of(copy) | bits, kVectorBytes));
}

void for_each_launchable(const StridedCopy& copy, const std::function<void(const StridedCopy&)>& visit) {
  const Bytes bytes = copy.bytes();
  if (bytes <= kMostRunBytes) return visit(copy);
  for (Bytes begin = 0; begin < bytes; begin += kMostRunBytes) {
    copy.clip(begin, std::min(bytes, begin + kMostRunBytes), [&visit](StridedCopy& part) {
      part.join_axes();
      visit(part);
    });
  }
}

void cut_into_tiles(Runs& runs, Bytes tile) { set_cells(runs, divide_up(runs.bytes, tile)); }

}  // namespace xferlab::executor
