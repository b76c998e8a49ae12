#include "executor/engines/gpu/stream_copies.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

#include "executor/engines/gpu/dma_engine.hpp"

namespace xferlab::executor {
namespace {

void launch_planned(Stream& stream, const Runs& runs, std::span<const std::byte> tables, const KernelRoute& route) {
  const Bytes bytes = Bytes{runs.all_cells} * (runs.word == 0 ? kVectorBytes : runs.word);
  // Large blocks leave the most compute units to other work, and give a caller who limits them the most from each.
  const bool fills_link = route.over_host_link && bytes >= kFillsHostLink;
  const unsigned threads = route.max_blocks || fills_link ? kLargestBlock : kUsualBlock;
  std::size_t most = route.is_amd ? 8 * route.compute_units : kMostRunBytes;
  if (route.over_host_link)
    most = (runs.bytes < kShortRun || runs.word % kVectorBytes != 0 ? 4 : 1) * kFillsHostLink /
           (Bytes{threads} * kKernelUnroll * kVectorBytes);
  const std::size_t blocks =
      std::min({divide_up(runs.all_cells, Bytes{threads} * (runs.order == WordOrder::strips ? 1 : kKernelUnroll)), most,
                route.max_blocks.value_or(most)});
  const bool streams = !route.is_amd && runs.bytes >= kShortRun && bytes > kStaysInGpuCache;
  stream.launch(RunsLaunch{runs,
                           tables.data(),
                           static_cast<std::uint32_t>(tables.size()),
                           static_cast<std::uint32_t>(blocks),
                           threads,
                           streams,
                           {}});
}

/// The length of parts that are about equal, and as few as can be.
std::size_t even_part(std::size_t count, std::size_t most) { return divide_up(count, divide_up(count, most)); }

/// `items` in as few launches of about one length as their tables need.
template <class Item>
void launch_tables(Stream& stream, const StridedCopy& each, std::span<const Item> items, TableFacts facts,
                   const KernelRoute& route) {
  facts.items = even_part(items.size(), std::min(route.table_bytes / sizeof(Item), kMostRunBytes / each.bytes()));
  for (; !items.empty(); items = items.subspan(facts.items)) {
    facts.items = std::min(facts.items, items.size());
    launch_planned(stream, plan_runs(each, route.heading, facts), std::as_bytes(items.first(facts.items)), route);
  }
}

/// Every run of a list has as many cells as the longest, so those above the mean are cut up.
void launch_list(Stream& stream, std::span<const StridedCopy* const> copies, const KernelRoute& route) {
  if (copies.size() == 1) {
    copy_by_kernel(stream, {copies.front(), 1}, route);
    return;
  }
  Bytes bytes = 0;
  for (const StridedCopy* copy : copies) bytes += copy->width;
  const Bytes longest = std::min<Bytes>(round_up(divide_up(bytes, copies.size()), kLinkLine), kMostRunBytes);
  TableFacts facts{RunTable::list};
  std::vector<ListedRun> runs;
  runs.reserve(2 * copies.size());
  for (const StridedCopy* copy : copies) {
    facts.bits |= copy->from | copy->to | copy->width;
    facts.ends_mid_vector = facts.ends_mid_vector || (copy->from + copy->width) % kVectorBytes != 0;
    for (Bytes at = 0; at < copy->width; at += longest)
      runs.push_back({copy->from + at, copy->to + at, std::min(longest, copy->width - at)});
  }
  launch_tables<ListedRun>(stream, {0, 0, longest}, runs, facts, route);
}

TableFacts facts_of(RunTable kind, const StridedCopy& each, std::span<const RunEnds> starts, Bytes step_bits) {
  TableFacts facts{kind, 1, step_bits};
  const Address end = each.extent(&Stride::from).second;
  for (const RunEnds& start : starts) {
    facts.bits |= start.from | start.to;
    facts.ends_mid_vector = facts.ends_mid_vector || ((start.from + end) | step_bits) % kVectorBytes != 0;
  }
  return facts;
}

struct ByLayout {
  bool operator()(const StridedCopy& a, const StridedCopy& b) const {
    return std::tie(a.width, a.axes) < std::tie(b.width, b.axes);
  }
};

}  // namespace

bool takes_2d_call(const StridedCopy& copy, const Stride& rows) {
  const auto is_pitch = [&copy](std::int64_t step) {
    return static_cast<Bytes>(step) >= copy.width && static_cast<Bytes>(step) < 2 * kGiB;
  };
  return is_pitch(rows.from) && is_pitch(rows.to);
}

void copy_by_runtime(Stream& stream, std::span<const StridedCopy> copies, bool in_batches) {
  std::vector<RuntimeCopy> batch;
  const auto flush = [&] {
    if (batch.size() > 2) {
      stream.copy_batch(batch, {});
    } else {
      for (const RuntimeCopy& one : batch) stream.copy(one);
    }
    batch.clear();
  };
  for (const StridedCopy& copy : copies) {
    const auto rows_in = [&copy](const Stride& axis) { return takes_2d_call(copy, axis) ? axis.count : 0; };
    const auto rows = std::ranges::max_element(copy.axes, {}, rows_in);
    if (rows != copy.axes.end() && rows_in(*rows) > 1) {
      const Shape shape{copy.width, {rows->count, static_cast<Bytes>(rows->from), static_cast<Bytes>(rows->to)}, {}};
      StridedCopy planes = copy;
      std::swap(planes.axes.front(), planes.axes[static_cast<std::size_t>(rows - copy.axes.begin())]);
      planes.for_each_part(
          1, [&](Address to, Address from) { stream.copy({pointer_to(to), pointer_to(from), shape.bytes(), &shape}); });
      continue;
    }
    copy.for_each_part(0, [&](Address to, Address from) {
      const RuntimeCopy one{pointer_to(to), pointer_to(from), copy.width};
      in_batches ? batch.push_back(one) : stream.copy(one);
      if (batch.size() == kLargestBatch) flush();
    });
  }
  flush();
}

void copy_by_kernel(Stream& stream, std::span<const StridedCopy> copies, const KernelRoute& route) {
  if (copies.size() == 1 && copies.front().axes.size() <= kMaxRunAxes) {
    for_each_launchable(copies.front(), [&](const StridedCopy& part) {
      launch_planned(stream, plan_runs(part, route.heading), {}, route);
    });
    return;
  }
  std::vector<const StridedCopy*> contiguous;
  std::map<StridedCopy, std::vector<RunEnds>, ByLayout> strided;
  for (const StridedCopy& copy : copies) {
    if (copy.axes.empty()) {
      contiguous.push_back(&copy);
      continue;
    }
    for_each_launchable(copy, [&strided](const StridedCopy& part) {
      StridedCopy layout{0, 0, part.width, part.axes};
      layout.axes.resize(std::min<std::size_t>(kMaxRunAxes, part.axes.size()));
      std::vector<RunEnds>& starts = strided[std::move(layout)];
      part.for_each_part(kMaxRunAxes, [&starts](Address to, Address from) { starts.push_back({from, to}); });
    });
  }
  if (!contiguous.empty()) launch_list(stream, contiguous, route);
  for (const auto& [layout, starts] : strided)
    launch_tables<RunEnds>(stream, layout, starts, facts_of(RunTable::blocks, layout, starts, 0), route);
}

void copy_by_kernel(Stream& stream, const PageCopy& pages, const KernelRoute& route) {
  TableFacts facts = facts_of(RunTable::pages, pages.page, pages.layers, pages.from.page_step | pages.to.page_step);
  const auto bytes_in_tables = [](const PageIndices& end) -> std::size_t {
    if (end.index_bytes != 0) return 0;
    return end.are_short() ? sizeof(std::uint16_t) : sizeof(std::uint32_t);
  };
  const std::size_t index_bytes = bytes_in_tables(pages.from) + bytes_in_tables(pages.to);
  std::vector<std::byte> tables;
  const auto append = [&tables](std::span<const std::byte> bytes) {
    tables.insert(tables.end(), bytes.begin(), bytes.end());
  };
  const auto part_of = [&](PageIndices end, std::span<const std::uint32_t> indices, std::size_t first,
                           std::size_t count) {
    end.at = end.index_bytes == 0 ? tables.size() : end.at + first * end.index_step;
    if (end.index_bytes != 0) return end;
    const auto own = indices.subspan(first, count);
    if (end.are_short()) {
      const std::vector<std::uint16_t> narrowed(own.begin(), own.end());
      append(std::as_bytes(std::span(narrowed)));
      tables.resize(round_up(tables.size(), sizeof(std::uint32_t)));
    } else {
      append(std::as_bytes(own));
    }
    return end;
  };
  const std::size_t most_items = kMostRunBytes / pages.page.bytes();
  for (std::span<const RunEnds> rest = pages.layers; !rest.empty();) {
    const auto layers = rest.first(std::min({rest.size(), route.table_bytes / 2 / sizeof(RunEnds), most_items}));
    rest = rest.subspan(layers.size());
    const std::size_t room =
        index_bytes == 0 ? pages.count : (route.table_bytes - layers.size_bytes()) / index_bytes / 2 * 2;
    const std::size_t most = even_part(pages.count, std::min(room, most_items / layers.size()));
    for (std::size_t first = 0; first < pages.count; first += most) {
      const std::size_t count = std::min(most, pages.count - first);
      facts.items = layers.size() * count;
      Runs runs = plan_runs(pages.page, route.heading, facts);
      runs.pages = divisor(count);
      tables.clear();
      tables.reserve(layers.size_bytes() + (count + 1) * index_bytes);
      append(std::as_bytes(layers));
      runs.from_pages = part_of(pages.from, pages.from_indices, first, count);
      runs.to_pages = part_of(pages.to, pages.to_indices, first, count);
      launch_planned(stream, runs, tables, route);
    }
  }
}

}  // namespace xferlab::executor
