#include "planner/goals/goal.hpp"

#include <fmt/format.h>
#include <utility>
#include "model/limits.hpp"
#include "model/recipe.hpp"
#include "planner/cases/census.hpp"
#include "planner/cases/library_cases.hpp"

namespace xferlab::planner {
namespace {

constexpr Bytes kChunkRounding = 64;

void cut_into_chunks(std::size_t count, Goal& goal) {
  const Bytes asked = goal.size;
  const Bytes element = is_reduction(goal.pattern) ? element_bytes(goal.dtype) : 1;
  goal.chunk_bytes = asked / count;
  // Alignment matters to a long chunk's speed, and would take too much from a short one.
  const bool is_short = goal.chunk_bytes < (element > 1 ? 4 * kKiB : kChunkRounding);
  const Bytes rounding = is_short || (element > 1 && count == 1) ? element : kChunkRounding;
  if (asked % (count * element) != 0) goal.chunk_bytes -= goal.chunk_bytes % rounding;
  if (goal.chunk_bytes == 0) {
    throw Unsupported(count == 1 ? fmt::format("{} is less than one {}", format_size(asked), name_of(goal.dtype))
                                 : fmt::format("{} is too small to share among {} ranks", format_size(asked), count));
  }
  goal.size = goal.chunk_bytes * count;
  if (goal.size == asked) return;
  goal.notes.push_back(count == 1
                           ? fmt::format("the size is rounded down to whole elements of {}", name_of(goal.dtype))
                           : fmt::format("the size does not divide by {} ranks{}, so chunks are rounded down to {}",
                                         count, element > 1 ? " into whole elements" : "", counted(rounding, "byte")));
}

void require_root(std::size_t root, const Goal& goal) {
  if (root >= goal.ranks.size())
    throw Unsupported(fmt::format("the root is rank {}, and there are {} ranks", root, goal.ranks.size()));
}

void need(Goal& goal, const Span& from, const Span& to) { goal.needs.push_back({from, to, goal.chunk_bytes}); }

void all_gather(Goal& goal) {
  const std::size_t ranks = goal.sides[1].chunks = goal.ranks.size();
  cut_into_chunks(ranks, goal);
  for (std::size_t owner = 0; owner < ranks; ++owner) {
    for (std::size_t hop = 1; hop < ranks; ++hop)
      need(goal, goal.input(owner), goal.output(goal.next(owner, hop), owner));
  }
}

void all_to_all(Goal& goal) {
  const std::size_t ranks = goal.sides[0].chunks = goal.sides[1].chunks = goal.ranks.size();
  cut_into_chunks(ranks, goal);
  for (std::size_t from = 0; from < ranks; ++from) {
    for (std::size_t to = 0; to < ranks; ++to) {
      if (from != to) need(goal, goal.input(from, to), goal.output(to, from));
    }
  }
}

/// As in MPI_Alltoallv: each buffer holds its rank's pieces in the order of the peers.
void all_to_all(const Work& work, bool with_diagonal, Goal& goal) {
  const SizeMatrix& matrix = *work.matrix;
  const std::size_t ranks = goal.ranks.size();
  if (matrix.rows.size() != ranks)
    throw Unsupported(fmt::format("the matrix has {} rows, and there are {} ranks", matrix.rows.size(), ranks));
  if (std::ranges::is_permutation(matrix.places.all(), goal.ranks.all()) &&
      !std::ranges::equal(matrix.places.all(), goal.ranks.all()))
    throw Unsupported("'ranks' has the places that label the matrix in another order; leave it out");
  const auto append = [&goal](const Span& start, Bytes bytes) {
    Bytes& used = goal.uneven_bytes.try_emplace(start.buffer, start.offset).first->second;
    return Span{start.buffer, std::exchange(used, used + round_up(bytes, kChunkRounding))};
  };
  goal.size = 0;
  goal.notes = {fmt::format("sizes come from the matrix, {} its diagonal; the row's is the most that one rank sends",
                            with_diagonal ? "with" : "without")};
  for (std::size_t from = 0; from < ranks; ++from) {
    Bytes sent = 0;
    for (std::size_t to = 0; to < ranks; ++to) {
      const Bytes bytes = work.matrix_cell(from, to) * work.matrix_unit;
      if ((from == to && !with_diagonal) || bytes == 0) continue;
      goal.needs.push_back({append(goal.input(from), bytes), append(goal.output(to), bytes), bytes});
      sent += bytes;
    }
    goal.size = std::max(goal.size, sent);
  }
  if (goal.size == 0) throw Unsupported("the matrix sends nothing between different ranks");
}

/// Broadcast, gather and scatter.
void around_root(std::size_t root, Goal& goal) {
  const std::size_t ranks = goal.ranks.size();
  const bool gathers = goal.pattern == Pattern::gather;
  if (goal.pattern != Pattern::broadcast) cut_into_chunks(goal.sides.at(gathers ? 1 : 0).chunks = ranks, goal);
  require_root(root, goal);
  for (std::size_t hop = 1; hop < ranks; ++hop) {
    const std::size_t peer = goal.next(root, hop);
    need(goal, gathers ? goal.input(peer) : goal.input(root, goal.pattern == Pattern::scatter ? peer : 0),
         gathers ? goal.output(root, peer) : goal.output(peer));
  }
}

void reduction(std::size_t root, Goal& goal) {
  const std::size_t ranks = goal.ranks.size();
  if (ranks > kMaxTerms)
    throw Unsupported(
        fmt::format("a sum over {} ranks cannot be validated: it is exact for at most {}", ranks, kMaxTerms));
  const auto sum = [&goal](std::size_t chunk, const Span& to) {
    goal.needs.push_back({goal.input(0, chunk), to, goal.chunk_bytes, true});
  };
  if (goal.pattern == Pattern::reduce) {
    require_root(root, goal);
    cut_into_chunks(1, goal);
    sum(0, goal.output(root));
    return;
  }
  cut_into_chunks(goal.sides[0].chunks = ranks, goal);
  const bool scatters = goal.pattern == Pattern::reduce_scatter;
  const std::size_t chunks = goal.sides[1].chunks = scatters ? 1 : ranks;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) sum(scatters ? rank : chunk, goal.output(rank, chunk));
  }
}

/// With no stride, each node's k-th rank sends to the next node's. Unequal nodes would shift edges onto other rails.
void ring(std::optional<std::size_t> stride, Goal& goal) {
  const std::size_t ranks = goal.ranks.size();
  std::map<std::size_t, std::vector<std::size_t>> nodes;
  for (std::size_t rank = 0; rank < ranks; ++rank)
    nodes[stride ? 0 : goal.ranks[rank].device.node.value_or(0)].push_back(rank);
  const std::size_t shift = nodes.size() > 1 ? 0 : stride.value_or(1);
  if (shift != 0 && shift % ranks == 0)
    throw Unsupported(fmt::format("a stride of {} leads each of {} ranks to itself", shift, ranks));
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    const auto& [number, own] = *node;
    const auto& [next_number, theirs] = *(std::next(node) == nodes.end() ? nodes.begin() : std::next(node));
    if (own.size() != theirs.size()) {
      throw RunError(fmt::format("'stride: node' needs as many ranks on every node, but {} has {} and {} has {}",
                                 node_name(next_number), theirs.size(), node_name(number), own.size()));
    }
    for (std::size_t k = 0; k < own.size(); ++k)
      need(goal, goal.input(own[k]), goal.output(theirs[(k + shift) % own.size()]));
  }
}

/// Each lap lands in a chunk of its own, so that a lost one cannot hide behind an earlier one.
void ping_pong(RankPair pair, std::size_t laps, Goal& goal) {
  if (goal.chunk_bytes > limits::kSize / laps) throw Unsupported("the laps together are over the size limit");
  goal.sides[1].chunks = laps;
  for (std::size_t lap = 0; lap < laps; ++lap) {
    for (const std::size_t rank : {pair.to, pair.from}) need(goal, goal.input(pair.from), goal.output(rank, lap));
  }
}

}  // namespace

Buffer Goal::buffer(BufferId id) const {
  const Side& side = sides.at(id % 2);
  const auto uneven = uneven_bytes.find(id);
  return {fmt::format("{}{}", id % 2 == 0 ? "in" : "out", id / 2), ranks[id / 2],
          uneven != uneven_bytes.end() ? uneven->second : side.start + side.chunks * chunk_bytes, true, id / 2};
}

std::vector<Span> Goal::sources(const Need& need) const {
  if (!need.summed) return {need.from};
  std::vector<Span> spans;
  spans.reserve(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) spans.push_back({input(rank).buffer, need.from.offset});
  return spans;
}

std::string Goal::chunk_name(const Span& span) const {
  const Bytes offset = span.offset - sides.at(span.buffer % 2).start;
  const bool is_chunk = uneven_bytes.empty() && offset % chunk_bytes == 0;
  return buffer(span.buffer).name +
         (is_chunk ? fmt::format(".{}", offset / chunk_bytes) : "+" + format_size(span.offset));
}

void add_own_chunks(std::size_t root, Goal& goal) {
  const auto keep = [&goal](std::size_t rank, std::size_t from_chunk, std::size_t to_chunk) {
    goal.needs.push_back({goal.input(rank, from_chunk), goal.output(rank, to_chunk), goal.chunk_bytes});
  };
  if (goal.pattern == Pattern::broadcast) keep(root, 0, 0);
  if (goal.pattern == Pattern::gather) keep(root, 0, root);
  if (goal.pattern == Pattern::scatter) keep(root, root, 0);
  for (std::size_t rank = 0; rank < goal.ranks.size(); ++rank) {
    if (goal.pattern == Pattern::all_gather) keep(rank, 0, rank);
    if (goal.pattern == Pattern::all_to_all) keep(rank, rank, rank);
  }
}

std::optional<Goal> goal_of(const Case& point) {
  const Settings& settings = point.settings;
  const Pattern pattern = settings.collective();
  if (settings.matrix && pattern != Pattern::all_to_all && pattern != Pattern::none)
    throw Unsupported("a matrix of sizes is for all-to-all");
  if (pattern == Pattern::none || pattern == Pattern::random || pattern == Pattern::latency) return std::nullopt;
  if (point.ranks.empty()) throw Unsupported("a goal needs ranks");
  const bool trades =
      (pattern == Pattern::all_to_all && !settings.matrix) || (pattern == Pattern::p2p && settings.bidirectional);
  Goal goal{pattern,
            point.ranks,
            settings.size,
            settings.size,
            {{{settings.from_offset}, {settings.to_offset}}},
            {},
            trades && settings.pattern != Pattern::none && settings.executor.kind == ExecutorKind::swap,
            {},
            {},
            settings.dtype};
  goal.needs.reserve(pattern_transfers(point));
  const RankPair pair = point.pair.value_or(RankPair{0, 1});
  // A library always copies them, and the root of a broadcast or a scatter has no output to leave a hole in.
  const bool keeps_own = settings.own_chunk && !is_delegated(settings) && !goal.in_place &&
                         (settings.pattern == Pattern::all_gather || settings.pattern == Pattern::all_to_all ||
                          settings.pattern == Pattern::gather);
  if (pattern == Pattern::all_gather) {
    all_gather(goal);
  } else if (pattern == Pattern::all_to_all) {
    settings.matrix ? all_to_all(settings, keeps_own, goal) : all_to_all(goal);
  } else if (is_reduction(pattern)) {
    reduction(settings.root, goal);
  } else if (pattern == Pattern::ring) {
    ring(settings.stride, goal);
  } else if (pattern == Pattern::ping_pong) {
    ping_pong(pair, settings.laps, goal);
  } else if (pattern == Pattern::p2p) {
    need(goal, goal.input(pair.from), goal.output(pair.to));
    if (settings.bidirectional) need(goal, goal.input(pair.to), goal.output(pair.from));
  } else {
    around_root(settings.root, goal);
  }
  if (keeps_own && !settings.matrix) add_own_chunks(settings.root, goal);
  if (goal.in_place)
    goal.notes.emplace_back(settings.to_offset == settings.from_offset
                                ? "swap works in place"
                                : "swap works in place, so from_offset applies to both sides");
  return goal;
}

}  // namespace xferlab::planner
