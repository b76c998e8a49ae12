// The kernels for runs, on the host. It walks the runs as their description says, and holds that to its promises.

#include <cstring>
#include <set>

#include "executor/engines/gpu/vendor/kernels.hpp"
#include "stand_in/hip/runtime.hpp"

namespace xferlab::executor::vendor {
namespace {

using stand_in::Hip;

template <class Item>
Item item_at(const std::byte* table, std::uint64_t index) {
  Item item{};
  std::memcpy(&item, table + index * sizeof item, sizeof item);
  return item;
}

std::uint64_t page_at(const PageIndices& indices, const std::byte* tables, std::uint64_t i) {
  if (indices.index_bytes == 0 && indices.are_short()) return item_at<std::uint16_t>(tables + indices.at, i);
  if (indices.index_bytes == 0) return item_at<std::uint32_t>(tables + indices.at, i);
  const std::byte* at = pointer_to(indices.at + i * indices.index_step);
  return static_cast<std::uint64_t>(indices.index_bytes == 4 ? item_at<std::int32_t>(at, 0)
                                                             : item_at<std::int64_t>(at, 0));
}

/// Of no bytes if its page is out of range.
ListedRun run_at(const Runs& runs, const std::byte* tables, std::uint64_t number) {
  ListedRun run{runs.start.from, runs.start.to, runs.bytes};
  for (const RunAxis& axis : std::span(runs.axis).first(runs.axes)) {
    run.from += number % axis.count.value * axis.from_step;
    run.to += number % axis.count.value * axis.to_step;
    number /= axis.count.value;
  }
  if (runs.table == RunTable::none) return run;
  if (runs.table == RunTable::list) return item_at<ListedRun>(tables, number);
  if (runs.table == RunTable::pages) {
    const std::uint64_t from = page_at(runs.from_pages, tables, number % runs.pages.value);
    const std::uint64_t to = page_at(runs.to_pages, tables, number % runs.pages.value);
    if (from >= runs.from_pages.pool_pages || to >= runs.to_pages.pool_pages) return {};
    run.from += from * runs.from_pages.page_step;
    run.to += to * runs.to_pages.page_step;
    number /= runs.pages.value;
  }
  const auto ends = item_at<RunEnds>(tables, number);
  return {run.from + ends.from, run.to + ends.to, run.bytes};
}

Runs without_strips(Runs runs) {
  if (runs.order != WordOrder::strips) return runs;
  RunAxis& axis = runs.axis[runs.strips.axis];
  runs.all_cells = runs.all_cells / axis.count.value * std::min(runs.strips.total, kStrips * axis.count.value);
  const auto one_step = [&runs](std::uint64_t step) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(step) / runs.strips.apart);
  };
  axis = {divisor(runs.strips.total), one_step(runs.strips.from_step), one_step(runs.strips.to_step)};
  return runs;
}

/// Whether its cells hold all of a run, and are as aligned as it says.
bool cells_cover(const Runs& runs, const ListedRun& run) {
  if (runs.word != 0)
    return (run.from | run.to | run.bytes) % runs.word == 0 && run.bytes <= std::uint64_t{runs.cells.value} * runs.word;
  const std::uint64_t first_to = run.to / 16 * 16;
  const std::uint64_t first_from = (run.from - run.to % 16) / 16 * 16;
  const std::uint64_t lead = (runs.lines_of_source ? first_from : first_to) % runs.line;
  return run.from + run.bytes - first_from + lead <= std::uint64_t{runs.cells.value} * 16;
}

}  // namespace

unsigned largest_run_table() { return kUsualTableBytes; }
std::vector<const void*> runs_kernel_addresses() { return {}; }

void launch_runs(RawStream stream, const RunsLaunch& launch) {
  Hip& hip = Hip::only();
  const std::scoped_lock lock(hip.mutex);
  if (launch.table_bytes > largest_run_table() || launch.blocks == 0) Hip::last_error() = hipErrorInvalidValue;
  if (!hip.may_launch(stream, {})) return;
  hip.most_blocks = std::max<std::size_t>(hip.most_blocks, launch.blocks);
  const auto* given = static_cast<const std::byte*>(launch.tables);
  stream->work.emplace_back(
      [&hip, launch, device = stream->device, tables = std::vector(given, given + launch.table_bytes)] {
        const Runs runs = without_strips(launch.runs);
        for (std::uint64_t number = 0; number < runs.all_cells / runs.cells.value; ++number) {
          const ListedRun run = run_at(runs, tables.data(), number);
          if (run.bytes == 0) continue;
          if (!cells_cover(runs, run) || !hip.reaches(device, run.from, run.bytes) ||
              !hip.reaches(device, run.to, run.bytes)) {
            ++hip.faults;
          } else {
            std::memcpy(pointer_to(run.to), pointer_to(run.from), run.bytes);
          }
        }
        if (launch.end.signal != nullptr) std::atomic_ref(*launch.end.signal) = launch.end.epoch;
        return true;
      });
}

void launch_index_check(RawStream stream, const IndexCheck& check) {
  const std::scoped_lock lock(Hip::only().mutex);
  if (!Hip::only().may_launch(stream, {})) return;
  stream->work.emplace_back([check] {
    const auto report = [&check](IndexFault fault) {
      std::atomic_ref(check.faults[static_cast<std::size_t>(fault)]) = 1;
    };
    std::set<std::uint64_t> written;
    for (const PageIndices* end : {&check.to_pages, &check.from_pages}) {
      for (std::uint64_t i = 0; end->index_bytes != 0 && i < check.count; ++i) {
        const std::uint64_t page = page_at(*end, nullptr, i);
        if (page >= end->pool_pages) report(IndexFault::out_of_range);
        if (end == &check.to_pages && !written.insert(page).second) report(IndexFault::named_twice);
        if (end == &check.from_pages && check.same_pool && written.contains(page)) report(IndexFault::read_and_written);
      }
    }
    return true;
  });
}

}  // namespace xferlab::executor::vendor
