#include "planner/schedules/order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <utility>

#include "model/strided_map.hpp"

namespace xferlab::planner {
namespace {

[[noreturn]] void reject_cycle(const Schedule& schedule, const std::vector<std::size_t>& unmet) {
  const auto stuck = [&unmet](TransferId id) { return unmet[id] != 0; };
  std::vector<TransferId> path;
  std::vector<bool> on_path(schedule.transfers.size());
  TransferId id = 0;
  while (!stuck(id)) ++id;
  for (; !on_path[id]; id = *std::ranges::find_if(schedule.transfers[id].after, stuck)) {
    on_path[id] = true;
    path.push_back(id);
  }
  std::string cycle;
  for (auto step = std::ranges::find(path, id); step != path.end(); ++step)
    cycle += schedule.transfers[*step].name + " -> ";
  throw InputError(schedule.transfers[id].where,
                   fmt::format("dependency cycle: {}{} (each waits for the next)", cycle, schedule.transfers[id].name));
}

/// Who last touched a run of bytes.
struct History {
  std::optional<TransferId> writer;
  std::vector<TransferId> readers;  // since the write
};

class RaceFinder {
 public:
  RaceFinder(const Schedule& schedule, const RepeatTest& repeats)
      : schedule_(&schedule),
        repeats_(&repeats),
        written_(written_buffers(schedule)),
        reached_from_(schedule.transfers.size(), schedule.transfers.size()) {
    for (const auto& buffer : schedule.buffers) histories_.emplace_back(buffer.bytes, History{});
  }

  void visit(TransferId id) {
    const Transfer& transfer = schedule_->transfers[id];
    current_ = id;
    frontier_ = {};
    frontier_.push(id);
    // A sum reads each element before it writes it, so it may land exactly on a source.
    const auto among = [&transfer](const std::vector<Span>& side, const Span& span) {
      return transfer.sums() && std::ranges::find(side, span) != side.end();
    };
    for (const auto& span : transfer.from) {
      if (written_[span.buffer] && !among(transfer.to, span))
        touch(span, &Axis::from_pitch, transfer.exchanges(), true);
    }
    for (const auto& span : transfer.to)
      touch(span, &Axis::to_pitch, true, transfer.exchanges() || among(transfer.from, span));
  }

  [[nodiscard]] std::optional<Overwritten> overwritten() const { return overwritten_; }

 private:
  /// Searches the current transfer's ancestors from the latest down, only as far back as has been asked.
  bool waits_for(TransferId earlier) {
    while (reached_from_[earlier] != current_ && !frontier_.empty() && frontier_.top() > earlier) {
      const TransferId id = frontier_.top();
      frontier_.pop();
      for (const TransferId parent : schedule_->transfers[id].after) {
        if (std::exchange(reached_from_[parent], current_) != current_) frontier_.push(parent);
      }
    }
    return reached_from_[earlier] == current_;
  }

  void touch(const Span& span, Pitch end, bool writes, bool reads) {
    const Transfer& transfer = schedule_->transfers[current_];
    auto& history = histories_[span.buffer];
    const auto check = [&](const Stripes& piece, const History& past) {
      const auto require_order = [&](TransferId other) {
        if (other != current_ && waits_for(other)) return;
        const std::string bytes = fmt::format("bytes {} to {} of buffer '{}'", piece.begin,
                                              piece.begin + piece.width - 1, schedule_->buffers[span.buffer].name);
        const std::string self = describe_transfer(*schedule_, current_);
        if (other == current_)
          throw InputError(transfer.where, fmt::format("{} overlaps itself: its ends race on {}", self, bytes));
        throw InputError(transfer.where, fmt::format("{} and {} race on {}; order them with 'after'",
                                                     describe_transfer(*schedule_, other), self, bytes));
      };
      if (past.writer) require_order(*past.writer);
      if (past.writer && past.readers.empty() && !reads && (!overwritten_ || overwritten_->by_repeat))
        overwritten_ = Overwritten{*past.writer, *repeats_ && (*repeats_)(*past.writer, current_)};
      if (writes) std::ranges::for_each(past.readers, require_order);
    };
    transfer.for_each_plane(end, span.offset, [&](const Stripes& bytes) {
      if (writes) {
        history.assign(bytes, History{current_, {}}, check);
        return;
      }
      history.update(bytes, [&](const Stripes& piece, History& past) {
        check(piece, past);
        past.readers.push_back(current_);
      });
    });
  }

  const Schedule* schedule_;
  const RepeatTest* repeats_;
  std::vector<bool> written_;  // by buffer; reads of the others cannot race
  std::vector<StridedMap<History>> histories_;
  TransferId current_ = 0;
  std::optional<Overwritten> overwritten_;
  std::vector<TransferId> reached_from_;
  std::priority_queue<TransferId> frontier_;
};

}  // namespace

void sort_transfers(Schedule& schedule) {
  if (!schedule.has_dependencies()) return;
  const std::size_t count = schedule.transfers.size();
  std::vector<std::size_t> unmet(count);
  std::vector<std::vector<TransferId>> followers(count);
  std::priority_queue<TransferId, std::vector<TransferId>, std::greater<>> ready;
  for (TransferId id = 0; id < count; ++id) {
    unmet[id] = schedule.transfers[id].after.size();
    for (const TransferId earlier : schedule.transfers[id].after) followers[earlier].push_back(id);
    if (unmet[id] == 0) ready.push(id);
  }
  std::vector<TransferId> order;
  while (!ready.empty()) {
    const TransferId id = ready.top();
    ready.pop();
    order.push_back(id);
    for (const TransferId follower : followers[id]) {
      if (--unmet[follower] == 0) ready.push(follower);
    }
  }
  if (order.size() != count) reject_cycle(schedule, unmet);
  reorder_transfers(schedule, order);
}

void reorder_transfers(Schedule& schedule, const std::vector<TransferId>& order) {
  std::vector<TransferId> new_id(order.size());
  for (TransferId id = 0; id < order.size(); ++id) new_id[order[id]] = id;
  std::vector<Transfer> sorted;
  sorted.reserve(order.size());
  for (const TransferId id : order) {
    auto& after = sorted.emplace_back(std::move(schedule.transfers[id])).after;
    for (auto& earlier : after) earlier = new_id[earlier];
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
  }
  schedule.transfers = std::move(sorted);
}

std::optional<Overwritten> check_accesses(const Schedule& schedule, const RepeatTest& repeats) {
  RaceFinder finder(schedule, repeats);
  for (TransferId id = 0; id < schedule.transfers.size(); ++id) finder.visit(id);
  return finder.overwritten();
}

}  // namespace xferlab::planner
