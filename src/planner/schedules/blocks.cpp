#include "planner/schedules/blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <unordered_map>

#include "model/limits.hpp"
#include "planner/schedules/kv_slices.hpp"
#include "planner/schedules/rows.hpp"

namespace xferlab::planner {
namespace {

/// Above the groups that people write, so that each transfer's blocks get queues of their own.
constexpr std::size_t kFirstBlockGroup = 10'000'000;

using Slots = std::vector<std::uint64_t>;

/// Fisher and Yates's shuffle, cut short. The standard library's differs between its makers, and a seed must not.
Slots draw_slots(std::size_t count, std::uint64_t pool, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::unordered_map<std::uint64_t, std::uint64_t> moved(2 * count);
  const auto at = [&moved](std::uint64_t slot) -> std::uint64_t& {
    return moved.try_emplace(slot, slot).first->second;
  };
  Slots slots(count);
  for (std::size_t i = 0; i < count; ++i) slots[i] = std::exchange(at(i + random() % (pool - i)), at(i));
  return slots;
}

Slots place_blocks(const Blocks& blocks, Layout layout, std::uint64_t pool) {
  if (layout == Layout::shuffled) return draw_slots(blocks.count, pool, blocks.seed);
  Slots slots(blocks.count);
  for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = layout == Layout::strided ? i * blocks.spread : i;
  return slots;
}

/// Two shuffled ends must not be shuffled alike.
Blocks blocks_at(Blocks blocks, bool is_source) {
  if (!is_source && blocks.from == Layout::shuffled) blocks.seed = ~blocks.seed;
  return blocks;
}

/// Where each block of a transfer starts at one of its ends.
using End = std::vector<Bytes>;

/// Where each page starts in the buffer of any rank at one end of a move between degrees of parallelism.
struct PagePool {
  End starts;
  Bytes bytes = 0;
};

PagePool page_pool(const std::vector<Bytes>& sizes, const Blocks& blocks, bool is_source, const SourceLocation& where) {
  const Layout layout = is_source ? blocks.from : blocks.to;
  const Bytes slot = std::ranges::max(sizes);
  const std::uint64_t slots = blocks.count * (layout == Layout::packed ? 1 : blocks.spread);
  if (slots > limits::kSize / slot)
    throw InputError(where,
                     fmt::format("the pages together are over the size limit of {}", format_size(limits::kSize)));
  PagePool pool{place_blocks(blocks_at(blocks, is_source), layout, slots), slots * slot};
  for (Bytes& start : pool.starts) start *= slot;
  if (layout == Layout::packed) {
    std::exclusive_scan(sizes.begin(), sizes.end(), pool.starts.begin(), Bytes{0});
    pool.bytes = pool.starts.back() + sizes.back();
  }
  return pool;
}

const KvReshard* reshard_of(const Settings& settings) {
  return settings.kv_cache && settings.kv_cache->reshard ? &*settings.kv_cache->reshard : nullptr;
}

class Expander {
 public:
  Expander(Schedule& schedule, const Case& point)
      : schedule_(&schedule),
        settings_(point),
        pattern_(point.settings.collective() != Pattern::none),
        merges_(point.settings.blocks.merge),
        reshard_(reshard_of(point.settings)) {
    for (const auto& buffer : schedule_->buffers) whole_bytes_.push_back(buffer.bytes);
    for (const auto& transfer : schedule_->transfers) {
      for (const auto& span : transfer.to) written_.insert(span.buffer);
    }
  }

  void run() {
    const std::vector<Transfer> wholes = std::exchange(schedule_->transfers, {});
    for (TransferId id = 0; id < wholes.size(); ++id) {
      firsts_.push_back(schedule_->transfers.size());
      settings_.of(wholes[id].entry);
      if (reshard_ != nullptr && wholes[id].compute() == nullptr) {
        add_slices(wholes[id], id, settings_.blocks());
      } else {
        add_blocks(wholes[id], id, settings_.blocks());
      }
    }
    firsts_.push_back(schedule_->transfers.size());
    for (TransferId id = 0; id < wholes.size(); ++id) order_blocks(wholes[id], id);
  }

 private:
  End lay_out(const Transfer& whole, const Span& span, const Blocks& blocks, bool is_source) {
    const bool as_source = pattern_ ? !written_.contains(span.buffer) : is_source;
    const Layout layout = as_source ? blocks.from : blocks.to;
    Buffer& buffer = schedule_->buffers[span.buffer];
    const Bytes slot =
        whole.shape ? whole.shape->footprint(is_source ? &Axis::from_pitch : &Axis::to_pitch) : whole.bytes;
    const Bytes pitch = pattern_ ? whole_bytes_[span.buffer] : slot;
    std::uint64_t pool = blocks.count * (layout == Layout::packed ? 1 : blocks.spread);
    if (pattern_ || !buffer.named) {
      if (pool > limits::kSize / pitch)
        throw InputError(whole.where,
                         fmt::format("the blocks together are over the size limit of {}", format_size(limits::kSize)));
      buffer.bytes = whole_bytes_[span.buffer] + (pool - 1) * pitch;
      if (!std::exchange(buffer.named, true)) buffer.name = fmt::format("blocks{}", span.buffer);
    } else {
      const std::uint64_t needed = layout == Layout::strided ? pool - blocks.spread + 1 : blocks.count;
      pool = (buffer.bytes - span.offset) / pitch;
      if (pool < needed) {
        throw InputError(whole.where, fmt::format("{} {} blocks need {} chunks of buffer '{}', which has room for {}",
                                                  blocks.count, name_of(layout), needed, buffer.name, pool));
      }
    }
    End starts = place_blocks(blocks_at(blocks, as_source), layout, pool);
    for (Bytes& start : starts) start *= pitch;
    if (layout == Layout::packed && blocks.sizes)
      std::exclusive_scan(blocks.sizes->begin(), blocks.sizes->end(), starts.begin(), Bytes{0});
    return starts;
  }

  void add_blocks(const Transfer& whole, TransferId id, const Blocks& blocks) {
    auto& out = schedule_->transfers;
    if (out.size() + blocks.count > limits::kTransfers)
      throw InputError(whole.where, fmt::format("the case is over the limit of {} transfers", limits::kTransfers));
    Transfer block = whole;
    block.after.clear();
    if (blocks.count <= 1 || whole.compute() != nullptr) {
      out.push_back(std::move(block));
      return;
    }
    if (whole.shape && blocks.merge) throw Unsupported("blocks that have rows cannot be merged");
    if (!pattern_ && block.group == 0) block.group = kFirstBlockGroup + id;
    std::vector<End> ends;
    ends.reserve(whole.from.size() + whole.to.size());
    for (const auto& span : whole.from) ends.push_back(lay_out(whole, span, blocks, true));
    for (const auto& span : whole.to) ends.push_back(lay_out(whole, span, blocks, false));
    const auto bytes_of = [&](std::size_t i) { return blocks.sizes ? (*blocks.sizes)[i] : whole.bytes; };
    for (std::size_t i = 0; i < blocks.count; ++i) {
      const auto adjoins = [&](const End& end) { return end[i] == end[i - 1] + bytes_of(i - 1); };
      if (blocks.merge && i > 0 && std::ranges::all_of(ends, adjoins)) {
        out.back().bytes += bytes_of(i);
        continue;
      }
      Transfer& own = out.emplace_back(block);
      own.bytes = bytes_of(i);
      own.name += fmt::format("[{}]", i);
      auto end = ends.begin();
      for (auto* side : {&own.from, &own.to}) {
        for (auto& span : *side) span.offset += (*end)[i], ++end;
      }
    }
    if (blocks.merge) {
      const std::size_t copies = out.size() - firsts_.back();
      note(
          fmt::format("neighbouring blocks are merged, into {}", copies == 1 ? "one contiguous copy" : "fewer copies"));
    }
  }

  /// Gives each rank at one end a buffer of pages. One place stands for all the ranks.
  std::vector<Span> rank_buffers(const Transfer& whole, TransferId id, bool is_source, Bytes bytes) {
    std::vector<Span> spans = is_source ? whole.from : whole.to;
    const std::size_t ranks = is_source ? reshard_->from_tp : reshard_->to_tp;
    const char* side = is_source ? "from" : "to";
    auto& buffers = schedule_->buffers;
    if (spans.size() != 1 && spans.size() != ranks) {
      throw InputError(whole.where,
                       fmt::format("'{}' is {}, so '{}' has a place for each rank or one for all, and not {}",
                                   is_source ? "tp" : "to_tp", ranks, side, spans.size()));
    }
    if (std::ranges::any_of(spans, [&buffers](const Span& span) { return buffers[span.buffer].named; }))
      throw InputError(whole.where, "with 'to_tp', the ends of a transfer are places, and not named buffers");
    while (spans.size() < ranks) {
      spans.push_back({buffers.size(), spans.front().offset});
      buffers.push_back(Buffer(buffers[spans.front().buffer]));
    }
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      Buffer& buffer = buffers[spans[rank].buffer];
      buffer = {fmt::format("pages{}_{}{}", id, side, rank), buffer.place, spans[rank].offset + bytes};
    }
    return spans;
  }

  /// Each pair of ranks is a group, and so has its own queue.
  void add_slices(const Transfer& whole, TransferId id, const Blocks& blocks) {
    auto& out = schedule_->transfers;
    if (whole.exchanges() || whole.from.empty() || whole.to.empty())
      throw InputError(whole.where, "with 'to_tp', a transfer has both 'from' and 'to'");
    const PagePool sent = page_pool(kv_page_sizes(*reshard_, reshard_->from_tp), blocks, true, whole.where);
    const PagePool received = page_pool(kv_page_sizes(*reshard_, reshard_->to_tp), blocks, false, whole.where);
    const std::vector<Span> senders = rank_buffers(whole, id, true, sent.bytes);
    const std::vector<Span> receivers = rank_buffers(whole, id, false, received.bytes);
    Transfer bare = whole;
    bare.after = {};
    bare.from = bare.to = {Span{}};
    for (const KvRoute& route : kv_routes(*reshard_, sent.starts, received.starts, blocks.merge)) {
      if (whole.group == 0) bare.group = kFirstBlockGroup + out.size();
      for (const KvSlice& slice : route.slices) {
        Transfer& own = out.emplace_back(bare);
        own.name += fmt::format("[{}]", out.size() - 1 - firsts_.back());
        own.from = {{senders[route.sender].buffer, senders[route.sender].offset + slice.from}};
        own.to = {{receivers[route.receiver].buffer, receivers[route.receiver].offset + slice.to}};
        own.bytes = slice.width;
        give_shape(own, shape_of(slice.width, slice.rows, {}, whole.where));
      }
    }
    if (blocks.merge) note("the slices of neighbouring pages are merged, into fewer copies");
  }

  void order_blocks(const Transfer& whole, TransferId id) {
    const std::size_t count = firsts_[id + 1] - firsts_[id];
    for (const TransferId earlier : whole.after) {
      const std::size_t awaited = firsts_[earlier + 1] - firsts_[earlier];
      const bool in_step = pattern_ && !merges_ && count == awaited;
      dependencies_ += in_step ? count : count * awaited;
      if (dependencies_ > limits::kDependencies)
        throw InputError(whole.where,
                         fmt::format("'after' is over the limit of {} pairs of blocks", limits::kDependencies));
      for (std::size_t i = 0; i < count; ++i) {
        auto& after = schedule_->transfers[firsts_[id] + i].after;
        const auto added = after.insert(after.end(), in_step ? 1 : awaited, 0);
        std::iota(added, after.end(), firsts_[earlier] + (in_step ? i : 0));
      }
    }
  }

  void note(const std::string& text) {
    if (std::ranges::find(schedule_->notes, text) == schedule_->notes.end()) schedule_->notes.push_back(text);
  }

  Schedule* schedule_;
  TransferSettings settings_;
  bool pattern_;
  bool merges_;
  const KvReshard* reshard_;        // null unless the blocks are pages that change their ranks
  std::vector<Bytes> whole_bytes_;  // of each buffer, before it grew
  std::set<BufferId> written_;
  std::vector<TransferId> firsts_;  // of each whole transfer's blocks
  std::size_t dependencies_ = 0;
};

}  // namespace

void expand_blocks(Schedule& schedule, const Case& point) {
  TransferSettings settings(point);
  const auto has_blocks = [&settings](const Transfer& transfer) {
    settings.of(transfer.entry);
    return settings.blocks().count > 1;
  };
  if (reshard_of(point.settings) == nullptr && std::ranges::none_of(schedule.transfers, has_blocks)) return;
  const auto has_others = [&settings, common = blocks_of(point.settings)](const Transfer& transfer) {
    settings.of(transfer.entry);
    return settings.blocks() != common;
  };
  if (point.settings.goal != Pattern::none && std::ranges::any_of(schedule.transfers, has_others))
    throw Unsupported("with a goal, 'blocks' is the same for every transfer");
  Expander(schedule, point).run();
}

}  // namespace xferlab::planner
