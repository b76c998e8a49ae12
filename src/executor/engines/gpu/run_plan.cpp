#include "executor/engines/gpu/run_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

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

/// A thread's words are neighbours on the axis, or else as far apart as they can be.
void cut_into_strips(Runs& runs, std::size_t number, bool as_neighbours) {
  RunAxis& axis = std::span(runs.axis)[number];
  const std::uint32_t total = axis.count.value;
  axis.count = divisor(divide_up(total, kStrips));
  const std::uint32_t apart = as_neighbours ? 1 : axis.count.value;
  runs.order = WordOrder::strips;
  runs.strips = {apart * axis.from_step,     apart * axis.to_step, static_cast<std::uint32_t>(number), total, apart,
                 as_neighbours ? kStrips : 1};
  runs.all_cells = runs.all_cells / total * axis.count.value;
  axis.from_step *= runs.strips.scale;
  axis.to_step *= runs.strips.scale;
}

/// In a transposition a thread follows the source, and so uses more of each sector. Otherwise it takes the outermost
/// axis that is long enough, if there is one.
void choose_strips(const StridedCopy& copy, Runs& runs) {
  constexpr std::int64_t kSector = 32;
  for (std::size_t number = 1; number < copy.axes.size(); ++number) {
    const Stride& axis = copy.axes[number];
    if (axis.from != 0 && std::abs(axis.from) < std::min(kSector, std::abs(copy.axes.front().from)) &&
        axis.count >= kStrips / 2) {
      cut_into_strips(runs, number, true);
      return;
    }
  }
  for (std::size_t number = copy.axes.size(); number-- > 0;) {
    const Bytes count = copy.axes[number].count;
    const bool keeps_warps_together = number != 0 || count * runs.cells.value >= Bytes{32} * kStrips;
    if ((count % kStrips == 0 || count >= Bytes{4} * kStrips) && keeps_warps_together) {
      cut_into_strips(runs, number, false);
      return;
    }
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
  if (heading != Heading::within && word < kVectorBytes && copy.width < 8 * kLinkLine &&
      packed >= std::max(8 * kLinkLine, 2 * copy.width)) {
    if (word > 2) return runs;  // a warp's words already fill a line
    runs.order = WordOrder::quads;
    runs.lead = static_cast<std::uint8_t>(copy.start(far_end) % kLinkLine / word);
    return runs;
  }

  // Ragged cells pay for two edges in each run, and words for being narrow, or for splitting the lines of a link.
  const bool by_lines = heading != Heading::within && copy.width >= 2 * kLinkLine;
  const bool splits_lines = by_lines && alignment_of(bits, kLinkLine) < kLinkLine;
  // Over a link, words would also ask for one short row in several requests.
  const bool reads_gaps =
      heading == Heading::inward && (copy.axes.empty() || static_cast<Bytes>(copy.axes.front().from) != copy.width);
  const bool is_narrow = word < kVectorBytes && copy.width >= (reads_gaps ? 3 : 64) * word;
  if (!splits_lines && !is_narrow) {
    constexpr Bytes kFillsGpu = 1U << 18U;  // cells
    if (heading == Heading::within && word < kVectorBytes && table.kind == RunTable::none &&
        runs.all_cells >= kFillsGpu)
      choose_strips(copy, runs);
    return runs;
  }
  runs.word = 0;
  runs.line = static_cast<std::uint8_t>(by_lines ? kLinkLine : kVectorBytes);
  runs.lines_of_source = heading == Heading::inward;
  // A run may start at the last byte of a vector at both ends, and in the last vector of a line.
  const Bytes in_line = runs.line / kVectorBytes;
  set_cells(runs, round_up((copy.width + 2 * (kVectorBytes - word) - 1) / kVectorBytes + in_line, in_line));
  runs.read_exactly_from = table.ends_mid_vector ? 0 : ~Address{0};
  if (table.kind == RunTable::none)
    runs.read_exactly_from = copy.extent(&Stride::from).second & ~Address{kVectorBytes - 1};
  return runs;
}

Runs plan_word_runs(const StridedCopy& copy, Bytes bits) {
  return runs_of_words(copy, 1, alignment_of(bits_of(copy) | bits, kVectorBytes));
}

void for_each_launchable(const StridedCopy& copy, const std::function<void(const StridedCopy&)>& visit) {
  const Bytes bytes = copy.bytes();
  if (bytes <= kMostRunBytes) {
    visit(copy);
    return;
  }
  for (Bytes begin = 0; begin < bytes; begin += kMostRunBytes) {
    copy.clip(begin, std::min(bytes, begin + kMostRunBytes), [&visit](StridedCopy& part) {
      part.join_axes();
      visit(part);
    });
  }
}

Runs plan_tiles(const StridedCopy& copy, Bytes tile, const TableFacts& table) {
  Runs runs = runs_of_words(copy, table.items, 1);
  runs.table = table.kind;
  set_cells(runs, divide_up(copy.width, tile));
  return runs;
}

}  // namespace xferlab::executor
