#include "planner/patterns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <random>
#include <set>

#include "model/limits.hpp"

namespace xferlab {
namespace {

constexpr Bytes kChunkRounding = 64;
constexpr std::size_t kMostRandomTransfers = 24;

/// A chunk of a rank's buffer.
struct Piece {
  std::size_t rank = 0;
  Span span;
};

class PatternBuilder {
 public:
  PatternBuilder(const Case& point, std::size_t chunks_in_size)
      : point_(&point),
        settings_(&point.settings),
        ranks_(point.ranks.size()),
        chunk_(settings_->size / chunks_in_size) {
    if (settings_->size % chunks_in_size != 0) chunk_ -= chunk_ % kChunkRounding;
    if (chunk_ == 0) {
      throw Unsupported(fmt::format("{} is too small to share among {} ranks", format_size(settings_->size), ranks_));
    }
    result_.size = chunk_ * chunks_in_size;
    if (result_.size != settings_->size) {
      result_.notes.push_back(fmt::format(
          "the size does not divide by {} ranks, so chunks are rounded down to {} bytes", ranks_, kChunkRounding));
    }
  }

  void reserve(std::size_t transfers) { result_.plan.transfers.reserve(transfers); }
  Workload finish() { return std::move(result_); }

  void all_gather() {
    for (std::size_t owner = 0; owner < ranks_; ++owner) {
      if (!is_ring()) {
        for (std::size_t hop = 1; hop < ranks_; ++hop)
          copy(input(owner, 0, 1), output(next(owner, hop), owner, ranks_));
      } else {
        copy(input(owner, 0, 1), output(next(owner, 1), owner, ranks_));
      }
    }
    // Step by step, so that a queue which holds several steps has them in the order in which their data arrive.
    for (std::size_t hop = 1; is_ring() && hop + 1 < ranks_; ++hop) {
      for (std::size_t owner = 0; owner < ranks_; ++owner) {
        copy(output(next(owner, hop), owner, ranks_), output(next(owner, hop + 1), owner, ranks_), ranks_);
      }
    }
  }

  void all_to_all() {
    if (swaps()) {
      exchange_all();
      return;
    }
    for (std::size_t outer = 0; outer < ranks_; ++outer) {
      for (std::size_t inner = 0; inner < ranks_; ++inner) {
        const std::size_t from = is_ring() ? inner : outer;
        const std::size_t to = is_ring() ? next(inner, outer) : inner;
        if (from != to) copy(input(from, to, ranks_), output(to, from, ranks_), is_ring() && outer > 1 ? ranks_ : 0);
      }
    }
  }

  /// As in MPI_Alltoallv: each buffer holds its rank's pieces in the order of the peers.
  void all_to_all(const SizeMatrix& matrix) {
    if (matrix.rows.size() != ranks_)
      throw Unsupported(fmt::format("the matrix has {} rows, and there are {} ranks", matrix.rows.size(), ranks_));
    if (swaps() || is_ring()) throw Unsupported("a matrix of sizes is sent directly, by copies");
    const auto append = [this](Piece piece, Bytes bytes) {
      Bytes& used = result_.plan.buffers[piece.span.buffer].bytes;
      piece.span.offset = std::exchange(used, used + round_up(bytes, kChunkRounding));
      return piece;
    };
    result_.size = 0;
    result_.notes = {"sizes come from the matrix, without its diagonal; the row's is the most that one rank sends"};
    for (std::size_t from = 0; from < ranks_; ++from) {
      Bytes sent = 0;
      for (std::size_t to = 0; to < ranks_; ++to) {
        const Bytes bytes = matrix.rows[from][to];
        if (from == to || bytes == 0) continue;
        const Piece source = append(input(from, 0, 0), bytes);
        add(source, append(output(to, 0, 0), bytes), false).bytes = bytes;
        sent += bytes;
      }
      result_.size = std::max(result_.size, sent);
    }
    if (result_.size == 0) throw Unsupported("the matrix sends nothing between different ranks");
  }

  void broadcast() {
    for (std::size_t hop = 1; hop < ranks_; ++hop) {
      const bool relayed = is_ring() && hop > 1;
      const Piece from = relayed ? output(next(root(), hop - 1), 0, 1) : input(root(), 0, 1);
      copy(from, output(next(root(), hop), 0, 1), relayed ? 1 : 0);
    }
  }

  void gather() {
    for (std::size_t hop = 1; hop < ranks_; ++hop) {
      const std::size_t peer = next(root(), hop);
      copy(input(peer, 0, 1), output(root(), peer, ranks_));
    }
  }

  void scatter() {
    for (std::size_t hop = 1; hop < ranks_; ++hop) {
      const std::size_t peer = next(root(), hop);
      copy(input(root(), peer, ranks_), output(peer, 0, 1));
    }
  }

  void ring() {
    const auto nodes = settings_->stride ? RanksByNode{} : ranks_by_node();
    if (nodes.size() > 1) {
      ring_of_nodes(nodes);
      return;
    }
    const std::size_t stride = settings_->stride.value_or(1);
    if (stride % ranks_ == 0)
      throw Unsupported(fmt::format("a stride of {} leads each of {} ranks to itself", stride, ranks_));
    for (std::size_t rank = 0; rank < ranks_; ++rank) copy(input(rank, 0, 1), output(next(rank, stride), 0, 1));
  }

  /// Each lap lands in a chunk of its own, so that a lost one cannot hide behind an earlier one.
  void ping_pong(RankPair pair) {
    const std::size_t laps = settings_->laps;
    if (chunk_ > limits::kSize / laps) throw Unsupported("the laps together are over the size limit");
    for (std::size_t lap = 0; lap < laps; ++lap) {
      copy(lap == 0 ? input(pair.from, 0, 1) : output(pair.from, lap - 1, laps), output(pair.to, lap, laps),
           lap == 0 ? 0 : 1);
      copy(output(pair.to, lap, laps), output(pair.from, lap, laps), 1);
    }
  }

  /// Copies of lengths spread evenly over the powers of two, each with buffers of its own.
  void random() {
    std::mt19937_64 draw(settings_->seed);
    auto& buffers = result_.plan.buffers;
    for (std::size_t left = 1 + draw() % kMostRandomTransfers; left > 0; --left) {
      const Bytes longest = chunk_ >> (draw() % static_cast<Bytes>(std::bit_width(chunk_)));
      const Bytes bytes = 1 + draw() % longest;
      const auto end = [&](Bytes offset) {
        const std::size_t rank = draw() % ranks_;
        buffers.push_back({fmt::format("b{}", buffers.size()), point_->ranks[rank], offset + bytes});
        return Piece{rank, {buffers.size() - 1, offset}};
      };
      const Piece from = end(settings_->from_offset);
      add(from, end(settings_->to_offset), false).bytes = bytes;
    }
  }

  void p2p(RankPair pair) {
    if (settings_->bidirectional && swaps()) {
      note_in_place();
      add(input(pair.from, 0, 1), input(pair.to, 0, 1), true);
      return;
    }
    copy(input(pair.from, 0, 1), output(pair.to, 0, 1));
    if (settings_->bidirectional) copy(input(pair.to, 0, 1), output(pair.from, 0, 1));
  }

 private:
  using RanksByNode = std::map<std::size_t, std::vector<std::size_t>>;

  [[nodiscard]] bool is_ring() const { return settings_->algorithm == Algorithm::ring; }
  [[nodiscard]] bool swaps() const { return settings_->executor == ExecutorKind::swap; }
  [[nodiscard]] std::size_t next(std::size_t rank, std::size_t hops) const { return (rank + hops) % ranks_; }

  [[nodiscard]] RanksByNode ranks_by_node() const {
    RanksByNode nodes;
    for (std::size_t rank = 0; rank < ranks_; ++rank)
      nodes[point_->ranks[rank].device.node.value_or(0)].push_back(rank);
    return nodes;
  }

  /// Each node's k-th rank sends to the next node's. Unequal nodes would shift edges onto other rails.
  void ring_of_nodes(const RanksByNode& nodes) {
    for (auto node = nodes.begin(); node != nodes.end(); ++node) {
      const auto& [number, own] = *node;
      const auto& [next_number, theirs] = *(std::next(node) == nodes.end() ? nodes.begin() : std::next(node));
      if (own.size() != theirs.size()) {
        throw RunError(fmt::format("'stride: node' needs as many ranks on every node, but {} has {} and {} has {}",
                                   node_name(next_number), theirs.size(), node_name(number), own.size()));
      }
      for (std::size_t k = 0; k < own.size(); ++k) copy(input(own[k], 0, 1), output(theirs[k], 0, 1));
    }
  }

  [[nodiscard]] std::size_t root() const {
    if (settings_->root >= ranks_) {
      throw Unsupported(fmt::format("the root is rank {}, and there are {} ranks", settings_->root, ranks_));
    }
    return settings_->root;
  }

  /// Buffers come into being when first used, so a rank has only those that its part needs.
  Piece piece(std::string_view role, Bytes offset, std::size_t rank, std::size_t chunk, std::size_t chunks) {
    auto& buffers = result_.plan.buffers;
    const auto [entry, fresh] = buffer_ids_.try_emplace({role, rank}, buffers.size());
    if (fresh) buffers.push_back({fmt::format("{}{}", role, rank), point_->ranks[rank], offset + chunks * chunk_});
    return {rank, {entry->second, offset + chunk * chunk_}};
  }
  Piece input(std::size_t rank, std::size_t chunk, std::size_t chunks) {
    return piece("in", settings_->from_offset, rank, chunk, chunks);
  }
  Piece output(std::size_t rank, std::size_t chunk, std::size_t chunks) {
    return piece("out", settings_->to_offset, rank, chunk, chunks);
  }

  Transfer& add(const Piece& from, const Piece& to, bool exchange) {
    auto& transfers = result_.plan.transfers;
    Transfer transfer = start_transfer(fmt::format("t{}", transfers.size()), exchange, *settings_, point_->test->where);
    transfer.bytes = chunk_;
    transfer.from = {from.span};
    transfer.to = {to.span};
    transfer.carrier.group = settings_->by == Doer(Side::destination) ? to.rank : from.rank;
    return transfers.emplace_back(std::move(transfer));
  }

  /// A copy that waits for the one added `back` transfers earlier, unless that is 0.
  void copy(const Piece& from, const Piece& to, std::size_t back = 0) {
    const TransferId id = result_.plan.transfers.size();
    Transfer& transfer = add(from, to, false);
    if (back != 0) transfer.after = {id - back};
  }

  void note_in_place() {
    result_.notes.emplace_back(settings_->to_offset == settings_->from_offset
                                   ? "swap works in place"
                                   : "swap works in place, so from_offset applies to both sides");
  }

  /// Ranks in turn claim their lowest unclaimed peers, up to half of them, as in DMA-Latte.
  void exchange_all() {
    if (is_ring()) throw Unsupported("the ring algorithm copies, and the swap executor runs only exchanges");
    note_in_place();
    std::set<std::pair<std::size_t, std::size_t>> claimed;
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      std::size_t quota = ranks_ / 2;
      for (std::size_t peer = 0; peer < ranks_ && quota > 0; ++peer) {
        if (peer == rank || !claimed.emplace(std::min(rank, peer), std::max(rank, peer)).second) continue;
        add(input(rank, peer, ranks_), input(peer, rank, ranks_), true);
        --quota;
      }
    }
  }

  const Case* point_;
  const Settings* settings_;
  std::size_t ranks_;
  Bytes chunk_;
  Workload result_;
  std::map<std::pair<std::string_view, std::size_t>, BufferId> buffer_ids_;
};

}  // namespace

std::size_t pattern_transfers(const Case& point) {
  const Pattern pattern = point.settings.pattern;
  const std::size_t ranks = point.ranks.size();
  if (pattern == Pattern::all_gather || pattern == Pattern::all_to_all) return ranks * (ranks - 1);
  if (pattern == Pattern::ping_pong) return 2 * point.settings.laps;
  if (pattern == Pattern::random) return kMostRandomTransfers;
  return pattern == Pattern::p2p ? 2 : ranks;
}

Workload pattern_workload(const Case& point) {
  using enum Pattern;
  const Pattern pattern = point.settings.pattern;
  if (point.settings.algorithm == Algorithm::ring &&
      (pattern == gather || pattern == scatter || pattern == random || is_pairwise(pattern))) {
    throw Unsupported(fmt::format("{} has no ring algorithm", name_of(pattern)));
  }
  const auto& matrix = point.settings.matrix;
  if (matrix && pattern != all_to_all) throw Unsupported("a matrix of sizes is for all-to-all");
  const bool whole = matrix || pattern == broadcast || pattern == ring || pattern == random || is_pairwise(pattern);
  PatternBuilder builder(point, whole ? 1 : point.ranks.size());
  builder.reserve(pattern_transfers(point));
  switch (pattern) {
    case all_gather:
      builder.all_gather();
      break;
    case all_to_all:
      matrix ? builder.all_to_all(*matrix) : builder.all_to_all();
      break;
    case broadcast:
      builder.broadcast();
      break;
    case gather:
      builder.gather();
      break;
    case scatter:
      builder.scatter();
      break;
    case ring:
      builder.ring();
      break;
    case p2p:
      builder.p2p(point.pair.value_or(RankPair{0, 1}));
      break;
    case ping_pong:
      builder.ping_pong(point.pair.value_or(RankPair{0, 1}));
      break;
    case random:
      builder.random();
      break;
    case none:
      break;
  }
  return builder.finish();
}

}  // namespace xferlab
