#include "planner/schedules/staging.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <functional>
#include <map>

#include "model/limits.hpp"
#include "planner/schedules/data_flow.hpp"

namespace xferlab::planner {
namespace {

/// Pieces take turns in these, so that one is copied while another is summed.
constexpr Bytes kStagingSlots = 2;

bool have_one_owner(const Buffer& a, const Buffer& b) {
  return a.place.any_memory() == b.place.any_memory() && (!a.rank || !b.rank || a.rank == b.rank);
}

/// A part of a transfer, each piece of which is a transfer of the new schedule.
struct Part {
  Transfer transfer;          // its first piece
  std::size_t next_step = 0;  // the earliest for its next piece
};

class TransferCutter {
 public:
  TransferCutter(const Schedule& schedule, bool pulls)
      : whole_(&schedule),
        pulls_(pulls),
        flow_({schedule.buffers, {}, schedule.size, schedule.notes, schedule.numbers}, "stage") {}

  Schedule run(std::span<const Breakup> breakups) && {
    const Bytes most_pieces = count_pieces(breakups);
    Hazards hazards;
    std::vector<std::size_t> depths(breakups.size());
    for (TransferId id = 0; id < breakups.size(); ++id) {
      const Transfer& whole = whole_->transfers[id];
      // The flow finds the order that the data need. Any other was asked for, and holds between whole transfers.
      const std::vector<TransferId> needed = hazards.admit(whole, id);
      std::vector<TransferId> asked;
      for (const TransferId earlier : whole.after) {
        depths[id] = std::max(depths[id], depths[earlier] + 1);
        if (!std::ranges::binary_search(needed, earlier)) std::ranges::copy(ends_[earlier], std::back_inserter(asked));
      }
      add_pieces(whole, breakups[id], asked, depths[id] * most_pieces);
    }
    Schedule pieces = std::move(flow_).finish();
    pieces.partly_validated = whole_->partly_validated;
    return pieces;
  }

 private:
  /// Gives the most of any transfer.
  [[nodiscard]] Bytes count_pieces(std::span<const Breakup> breakups) const {
    Bytes most = 1;
    Bytes total = 0;
    for (TransferId id = 0; id < breakups.size(); ++id) {
      const Transfer& whole = whole_->transfers[id];
      const Bytes pieces = divide_up(whole.bytes, breakups[id].chunk_bytes);
      const std::size_t parts = breakups[id].staged ? whole.from.size() + whole.to.size() - 1 : 1;
      most = std::max(most, pieces);
      total += pieces * parts;
      if (total > limits::kTransfers) {
        throw InputError(whole.where, fmt::format("in chunks of {}, the case is over the limit of {} transfers",
                                                  format_size(breakups[id].chunk_bytes), limits::kTransfers));
      }
    }
    return most;
  }

  [[nodiscard]] std::size_t group_of(const Span& span, const Transfer& whole) const {
    return whole_->buffers[span.buffer].rank.value_or(whole.group);
  }

  [[nodiscard]] std::vector<Part> parts_of(const Transfer& whole, const Breakup& breakup) {
    Transfer sum = whole;
    sum.after.clear();
    if (!whole.sums()) return {{sum}};
    const Span home = home_of(*whole_, whole);
    const auto slots = [&] { return flow_.scratch(home, std::min(whole.bytes, kStagingSlots * breakup.chunk_bytes)); };
    std::vector<Part> parts;
    const auto add = [&](std::string_view role, std::vector<Span> from, std::vector<Span> to, std::size_t group) {
      parts.push_back({{fmt::format("{}-{}", whole.name, role),
                        {},
                        std::move(from),
                        std::move(to),
                        0,
                        {},
                        group,
                        whole.entry,
                        whole.where}});
      parts.back().transfer.unnamed = whole.unnamed;
    };
    const auto is_home = [&](const Span& span) {
      return !breakup.staged || have_one_owner(whole_->buffers[span.buffer], whole_->buffers[home.buffer]);
    };
    if (breakup.staged) sum.group = group_of(home, whole);
    for (std::size_t i = 0; i < whole.from.size(); ++i) {
      if (is_home(whole.from[i])) continue;
      sum.from[i] = slots();
      add(fmt::format("in{}", i), {whole.from[i]}, {sum.from[i]}, pulls_ ? sum.group : group_of(whole.from[i], whole));
    }
    for (std::optional<Span> partial; sum.from.size() > breakup.max_sources;) {
      if (!partial) partial = slots();
      const auto rest = sum.from.begin() + static_cast<std::ptrdiff_t>(breakup.max_sources);
      add(fmt::format("part{}", parts.size()), {sum.from.begin(), rest}, {*partial}, sum.group);
      sum.from.erase(sum.from.begin() + 1, rest);
      sum.from.front() = *partial;
    }
    std::erase_if(sum.to, std::not_fn(is_home));
    if (sum.to.empty()) sum.to = {slots()};
    parts.push_back({sum});
    for (std::size_t i = 0; i < whole.to.size(); ++i) {
      if (!is_home(whole.to[i]))
        add(fmt::format("out{}", i), {sum.to.front()}, {whole.to[i]},
            pulls_ ? group_of(whole.to[i], whole) : sum.group);
    }
    return parts;
  }

  [[nodiscard]] Transfer piece_of(const Part& part, const Transfer& whole, Bytes chunk, Bytes index) const {
    Transfer piece = part.transfer;
    if (chunk < whole.bytes) piece.name += fmt::format("[{}]", index);
    piece.background = whole.background;
    piece.bytes = std::min(chunk, whole.bytes - index * chunk);
    for (auto* side : {&piece.from, &piece.to}) {
      for (Span& span : *side) span.offset += (is_slot(span) ? index % kStagingSlots : index) * chunk;
    }
    return piece;
  }

  [[nodiscard]] bool is_slot(const Span& span) const { return span.buffer >= whole_->buffers.size(); }

  void add_pieces(const Transfer& whole, const Breakup& breakup, const std::vector<TransferId>& asked,
                  std::size_t step) {
    std::vector<Part> parts = parts_of(whole, breakup);
    const TransferId first = flow_.size();
    std::vector<bool> awaited;
    // Each piece waiting for each would grow with their square, so among many the later ones wait for the first.
    constexpr std::size_t kMostWaitsOfAPiece = 64;
    for (Bytes index = 0; index == 0 || index * breakup.chunk_bytes < whole.bytes; ++index) {
      for (Part& part : parts) {
        Transfer piece = piece_of(part, whole, breakup.chunk_bytes, index);
        const bool follows = std::ranges::any_of(piece.from, [this](const Span& span) { return is_slot(span); });
        if (!follows) piece.after = index != 0 && asked.size() > kMostWaitsOfAPiece ? std::vector{first} : asked;
        piece.step = std::max(step, part.next_step);
        const Transfer& added = flow_.transfer(flow_.add(std::move(piece)));
        part.next_step = added.step + 1;
        awaited.push_back(false);
        for (const TransferId earlier : added.after) {
          if (earlier >= first) awaited[earlier - first] = true;
        }
        dependencies_ += added.after.size();
        if (dependencies_ > limits::kDependencies)
          throw InputError(
              whole.where,
              fmt::format("in chunks, the case is over the limit of {} pairs of transfers that wait for one another",
                          limits::kDependencies));
      }
    }
    auto& ends = ends_.emplace_back();
    for (std::size_t i = 0; i < awaited.size(); ++i) {
      if (!awaited[i]) ends.push_back(first + i);
    }
  }

  const Schedule* whole_;
  bool pulls_;
  DataFlow flow_;
  std::vector<std::vector<TransferId>> ends_;  // of each whole transfer: the pieces that finish it
  std::size_t dependencies_ = 0;
};

}  // namespace

Span home_of(const Schedule& schedule, const Transfer& transfer) {
  std::vector<Span> ends = transfer.to;
  ends.insert(ends.end(), transfer.from.begin(), transfer.from.end());
  std::map<std::pair<Place, std::optional<std::size_t>>, std::size_t> counts;
  const auto count_of = [&](const Span& span) -> std::size_t& {
    return counts[{schedule.place_of(span).any_memory(), schedule.buffers[span.buffer].rank}];
  };
  for (const Span& end : ends) ++count_of(end);
  return *std::ranges::max_element(ends, {}, count_of);
}

Schedule broken_up(const Schedule& schedule, std::span<const Breakup> breakups, bool pulls) {
  return TransferCutter(schedule, pulls).run(breakups);
}

}  // namespace xferlab::planner
