#include "measure/detours.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <map>

namespace xferlab::measure {
namespace {

constexpr std::size_t kSlices = 32;  // of a chunk

/// A chunk of one rank's buffer.
struct Slot {
  std::string buffer;
  std::size_t rank = 0;
  std::size_t first = 0;  // slice

  [[nodiscard]] ChunkRange slices(std::size_t begin, std::size_t end) const {
    return {buffer + std::to_string(rank), first + begin, first + end - 1};
  }
  bool operator==(const Slot&) const = default;
};

struct Detour {
  std::size_t slices = 0;
  std::optional<std::size_t> holder;  // the move that brings the relay the same chunk anyway
};

struct ChunkMove {
  Slot from;
  Slot to;
  std::vector<Node> after = {};
  std::size_t direct = kSlices;
  std::map<std::size_t, Detour> detours = {};  // by relay
  bool is_relied_on = false;
  std::set<std::size_t> cuts = {};
};

/// Again and again takes a slice off the link that would finish last.
class Balance {
 public:
  Balance(std::vector<ChunkMove>& moves, const LinkRates& rates) : moves_(&moves), rates_(&rates) {
    for (const auto& move : moves) slices_[{move.from.rank, move.to.rank}] += kSlices;
  }

  bool run() {
    bool changed = false;
    for (bool again = true; again; changed = changed || again) {
      std::vector<ChunkMove*> order;
      for (auto& move : *moves_) order.push_back(&move);
      std::ranges::stable_sort(order, std::greater{},
                               [this](const ChunkMove* move) { return time(move->from.rank, move->to.rank, 0); });
      const double last = time(order.front()->from.rank, order.front()->to.rank, 0);
      again = std::ranges::any_of(order, [&](ChunkMove* move) {
        return time(move->from.rank, move->to.rank, 0) > 0.97 * last && divert(*move);
      });
    }
    return changed;
  }

 private:
  double time(std::size_t from, std::size_t to, double more) {
    return (slices_[{from, to}] + more) / rates_->gb_per_s[from][to];
  }

  [[nodiscard]] std::optional<std::size_t> holder_of(const ChunkMove& move, std::size_t relay) const {
    const auto found = std::ranges::find_if(*moves_, [&](const ChunkMove& other) {
      return other.from == move.from && other.to.rank == relay && other.direct == kSlices;
    });
    return found != moves_->end() ? std::optional(static_cast<std::size_t>(found - moves_->begin())) : std::nullopt;
  }

  bool divert(ChunkMove& move) {
    const std::size_t from = move.from.rank;
    const std::size_t to = move.to.rank;
    if (move.direct == 0 || move.is_relied_on) return false;
    double best = time(from, to, -0.5);
    std::optional<std::size_t> chosen;
    for (std::size_t relay = 0; relay < rates_->gb_per_s.size(); ++relay) {
      if (relay == from || relay == to) continue;
      const double end = std::max(time(relay, to, 1), holder_of(move, relay) ? 0 : time(from, relay, 1));
      if (end < best) std::tie(best, chosen) = std::pair(end, relay);
    }
    if (!chosen) return false;
    Detour& detour = move.detours.try_emplace(*chosen, Detour{0, holder_of(move, *chosen)}).first->second;
    if (detour.holder) (*moves_)[*detour.holder].is_relied_on = true;
    slices_[{from, *chosen}] += detour.holder ? 0 : 1;
    slices_[{*chosen, to}] += 1;
    slices_[{from, to}] -= 1;
    ++detour.slices;
    --move.direct;
    return true;
  }

  std::vector<ChunkMove>* moves_;
  const LinkRates* rates_;
  std::map<std::pair<std::size_t, std::size_t>, double> slices_;
};

class DetourWriter {
 public:
  explicit DetourWriter(const LinkRates& rates)
      : rates_(&rates), arrivals_(rates.gb_per_s.size()), parked_(arrivals_.size()) {}

  /// Moves that may all run at once.
  void add_moves(std::vector<ChunkMove> moves) {
    if (moves.empty()) return;
    if (rates_->are_unequal()) has_detours = Balance(moves, *rates_).run() || has_detours;
    for (auto& move : moves) {
      std::size_t at = move.direct;
      move.cuts.insert({0, at});
      for (const auto& [relay, detour] : move.detours) {
        if (detour.holder) moves[*detour.holder].cuts.insert({at, at + detour.slices});
        at += detour.slices;
      }
    }
    std::vector<std::map<std::size_t, Node>> pieces(moves.size());  // by their first slices
    for (std::size_t i = 0; i < moves.size(); ++i) {
      const ChunkMove& move = moves[i];
      for (auto cut = move.cuts.begin(); std::next(cut) != move.cuts.end(); ++cut)
        pieces[i][*cut] = arrive(move, move.from.slices(*cut, *std::next(cut)), *cut, *std::next(cut), move.after);
    }
    for (const ChunkMove& move : moves) {
      std::size_t at = move.direct;
      for (const auto& [relay, detour] : move.detours) {
        const std::size_t end = at + detour.slices;
        std::vector<Node> after;
        ChunkRange from;
        if (detour.holder) {
          for (const auto& [first, name] : pieces[*detour.holder]) {
            if (first >= at && first < end) after.push_back(name);
          }
          from = moves[*detour.holder].to.slices(at, end);
        } else {
          from = Slot{"relay", relay, std::exchange(parked_[relay], parked_[relay] + detour.slices)}.slices(
              0, detour.slices);
          after.push_back(add({move.from.slices(at, end)}, from, move.after));
        }
        arrive(move, from, std::exchange(at, end), end, after);
      }
    }
  }

  [[nodiscard]] const std::vector<Node>& arrivals_at(std::size_t rank) const { return arrivals_[rank]; }

  /// After all that has come to its rank.
  Node add_sum(const std::vector<Slot>& terms, const Slot& total) {
    std::vector<EndSpec> from;
    from.reserve(terms.size());
    for (const Slot& term : terms) from.emplace_back(term.slices(0, kSlices));
    return add(std::move(from), total.slices(0, kSlices), arrivals_[total.rank]);
  }

  void add_buffer(const char* name, std::size_t slices) {
    if (slices != 0) body.buffers.push_back({Node::scalar(name), Node::scalar("ranks"), slices, {}});
  }
  [[nodiscard]] std::size_t most_parked() const { return std::ranges::max(parked_); }

  Body body;
  bool has_detours = false;

 private:
  Node add(std::vector<EndSpec> from, ChunkRange to, std::vector<Node> after) {
    TransferSpec& transfer = body.transfers.emplace_back();
    std::tie(transfer.from, transfer.after) = std::pair(std::move(from), std::move(after));
    transfer.to = {std::move(to)};
    return transfer.name.emplace(Node::scalar(fmt::format("t{}", body.transfers.size())));
  }

  Node arrive(const ChunkMove& move, ChunkRange from, std::size_t begin, std::size_t end,
              const std::vector<Node>& after) {
    return arrivals_[move.to.rank].emplace_back(add({std::move(from)}, move.to.slices(begin, end), after));
  }

  const LinkRates* rates_;
  std::vector<std::vector<Node>> arrivals_;  // by rank
  std::vector<std::size_t> parked_;
};

Slot slot_of(const planner::Goal& goal, const Span& span) {
  return {span.buffer % 2 == 0 ? "in" : "out", planner::Goal::rank_of(span),
          (span.offset - goal.sides.at(span.buffer % 2).start) / goal.chunk_bytes * kSlices};
}

using Wanted = std::map<std::size_t, std::vector<Slot>>;  // where each chunk's sum must go, with its home first

/// Chunk C is summed on rank C if that needs it, and spread from there.
Wanted wanted_sums(const planner::Goal& goal) {
  Wanted wanted;
  for (const planner::Need& need : goal.needs) {
    const std::size_t chunk = slot_of(goal, need.from).first / kSlices;
    auto& slots = wanted[chunk];
    slots.insert(planner::Goal::rank_of(need.to) == chunk ? slots.begin() : slots.end(), slot_of(goal, need.to));
  }
  return wanted;
}

void add_reduction(const planner::Goal& goal, const Wanted& wanted, DetourWriter& writer) {
  std::vector<ChunkMove> inwards;
  std::map<std::size_t, std::vector<Slot>> terms;
  for (const auto& [chunk, slots] : wanted) {
    for (std::size_t rank = 0; rank < goal.ranks.size(); ++rank) {
      const Slot own{"in", rank, chunk * kSlices};
      const std::size_t home = slots.front().rank;
      terms[chunk].push_back(rank == home ? own
                                          : inwards.emplace_back(ChunkMove{own, {"tmp", home, rank * kSlices}}).to);
    }
  }
  writer.add_moves(std::move(inwards));
  std::vector<ChunkMove> outwards;
  for (const auto& [chunk, slots] : wanted) {
    const Node sum = writer.add_sum(terms[chunk], slots.front());
    for (const Slot& slot : std::span(slots).subspan(1)) outwards.push_back({slots.front(), slot, {sum}});
  }
  writer.add_moves(std::move(outwards));
  writer.add_buffer("tmp", goal.ranks.size() * kSlices);
}

/// The root's links would carry the whole buffer each, and the others nothing. So each other rank takes one chunk of
/// it, which it passes on to the rest, or sums for the root.
void share_roots_work(const planner::Goal& goal, DetourWriter& writer) {
  const std::size_t peers = goal.ranks.size() - 1;
  const bool sums = goal.pattern == Pattern::reduce;
  const std::size_t root = planner::Goal::rank_of(sums ? goal.needs.front().to : goal.needs.front().from);
  writer.add_buffer("in", peers * kSlices);
  writer.has_detours = true;
  Wanted wanted;
  std::vector<ChunkMove> moves;
  for (std::size_t chunk = 0; chunk < peers; ++chunk) {
    wanted[chunk] = {{"sum", goal.next(root, chunk + 1), 0}, {"out", root, chunk * kSlices}};
    moves.push_back({{"in", root, chunk * kSlices}, {"out", goal.next(root, chunk + 1), chunk * kSlices}});
  }
  if (sums) {
    writer.add_buffer("sum", kSlices);
    add_reduction(goal, wanted, writer);
    return;
  }
  writer.add_moves(moves);
  std::vector<ChunkMove> onwards;
  for (const ChunkMove& first : moves) {
    for (const ChunkMove& other : moves) {
      if (&other != &first)
        onwards.push_back({first.to, {"out", other.to.rank, first.to.first}, writer.arrivals_at(first.to.rank)});
    }
  }
  writer.add_moves(std::move(onwards));
}

}  // namespace

std::optional<Body> with_detours(const planner::Goal& goal, const LinkRates& rates) {
  DetourWriter writer(rates);
  const bool has_root = goal.pattern == Pattern::broadcast || goal.pattern == Pattern::reduce;
  if (!has_root && !rates.are_unequal()) return std::nullopt;
  if (!has_root) writer.add_buffer("in", goal.sides[0].chunks * kSlices);
  if (has_root) {
    share_roots_work(goal, writer);
  } else if (is_reduction(goal.pattern)) {
    add_reduction(goal, wanted_sums(goal), writer);
  } else {
    std::vector<ChunkMove> moves;
    moves.reserve(goal.needs.size());
    for (const planner::Need& need : goal.needs) moves.push_back({slot_of(goal, need.from), slot_of(goal, need.to)});
    writer.add_moves(std::move(moves));
  }
  writer.add_buffer("relay", writer.most_parked());
  return writer.has_detours ? std::optional(std::move(writer.body)) : std::nullopt;
}

}  // namespace xferlab::measure
