#include "planner/schedules/algorithms.hpp"

#include <fmt/format.h>
#include <bit>
#include <random>
#include <set>
#include <unordered_map>
#include "planner/cases/census.hpp"
#include "planner/schedules/flow_algorithms.hpp"

namespace xferlab::planner {
namespace {

Transfer pattern_transfer(const Case& point, const Schedule& schedule, std::size_t from_rank, std::size_t to_rank) {
  const bool pulls = point.settings.by == WorkingEnd(Side::destination);
  return {
      fmt::format("t{}", schedule.transfers.size()), {}, {}, {}, 0, {}, pulls ? to_rank : from_rank, 0, point.where};
}

bool has_algorithm(Pattern pattern, Algorithm algorithm) {
  using enum Pattern;
  if (algorithm == Algorithm::direct || is_reduction(pattern)) return true;
  if (pattern == all_gather || pattern == all_to_all) return algorithm != Algorithm::one_shot;
  return algorithm == Algorithm::ring && (pattern == broadcast || pattern == ring);
}

void require_algorithm(const Settings& settings) {
  const Algorithm algorithm = settings.algorithm;
  if (!has_algorithm(settings.pattern, algorithm))
    throw Unsupported(fmt::format("{} has no {} algorithm", name_of(settings.pattern), name_of(algorithm)));
}

class Algorithms {
 public:
  Algorithms(const Goal& goal, const Case& point)
      : goal_(&goal), point_(&point), ranks_(goal.ranks.size()), result_{{}, {}, goal.size, goal.notes} {
    result_.transfers.reserve(goal.needs.size());
  }

  Schedule run() {
    const Pattern pattern = goal_->pattern;
    const bool by_ring = point_->settings.algorithm == Algorithm::ring && pattern != Pattern::ring;
    if (goal_->in_place && pattern == Pattern::p2p) {
      add(goal_->needs.front()).operation = Transfer::Exchange{};
    } else if (goal_->in_place) {
      exchange_all();
    } else if (pattern == Pattern::ping_pong || (by_ring && pattern == Pattern::broadcast)) {
      chain();
    } else if (by_ring) {
      pattern == Pattern::all_gather ? ring_all_gather() : ring_all_to_all();
    } else {
      for (const Need& need : goal_->needs) add(need);
    }
    return std::move(result_);
  }

 private:
  /// Each place that needs the data gets them from the one before.
  void chain() {
    const Need* last = nullptr;
    for (const Need& need : goal_->needs) {
      copy(last != nullptr ? last->to : need.from, need.to, last != nullptr ? 1 : 0);
      last = &need;
    }
  }

  /// Step by step, so that a queue which holds several steps has them in the order in which their data arrive.
  void ring_all_gather() {
    for (std::size_t hop = 0; hop + 1 < ranks_; ++hop) {
      for (std::size_t owner = 0; owner < ranks_; ++owner) {
        copy(hop == 0 ? goal_->input(owner) : goal_->output(goal_->next(owner, hop), owner),
             goal_->output(goal_->next(owner, hop + 1), owner), hop == 0 ? 0 : ranks_);
      }
    }
  }

  void ring_all_to_all() {
    for (std::size_t hop = 1; hop < ranks_; ++hop) {
      for (std::size_t from = 0; from < ranks_; ++from) {
        const std::size_t to = goal_->next(from, hop);
        copy(goal_->input(from, to), goal_->output(to, from), hop == 1 ? 0 : ranks_);
      }
    }
  }

  /// Ranks in turn claim their lowest unclaimed peers, up to half of them, as in DMA-Latte.
  void exchange_all() {
    std::set<std::pair<std::size_t, std::size_t>> claimed;
    for (std::size_t rank = 0; rank < ranks_; ++rank) {
      std::size_t quota = ranks_ / 2;
      for (std::size_t peer = 0; peer < ranks_ && quota > 0; ++peer) {
        if (peer == rank || !claimed.emplace(std::min(rank, peer), std::max(rank, peer)).second) continue;
        add({goal_->input(rank, peer), goal_->input(peer, rank), goal_->chunk_bytes}).operation = Transfer::Exchange{};
        --quota;
      }
    }
  }

  /// Buffers come into being when first used, so a rank has only those that its part needs.
  Span use(const Span& span) {
    const auto [entry, fresh] = ids_.try_emplace(span.buffer, result_.buffers.size());
    if (fresh) result_.buffers.push_back(goal_->buffer(span.buffer));
    return {entry->second, span.offset};
  }

  Transfer& add(const Need& need) {
    Transfer transfer = pattern_transfer(*point_, result_, Goal::rank_of(need.from), Goal::rank_of(need.to));
    // Plans show the buffers' numbers, which therefore keep their order.
    if (goal_->pattern == Pattern::broadcast || point_->settings.matrix) use(need.from);
    transfer.to = {use(need.to)};
    transfer.from = {use(need.from)};
    transfer.bytes = need.bytes;
    return result_.transfers.emplace_back(std::move(transfer));
  }

  /// A copy that waits for the one added `back` transfers earlier, unless that is 0.
  void copy(const Span& from, const Span& to, std::size_t back) {
    const TransferId id = result_.transfers.size();
    Transfer& transfer = add({from, to, goal_->chunk_bytes});
    if (back != 0) transfer.after = {id - back};
  }

  const Goal* goal_;
  const Case* point_;
  std::size_t ranks_;
  Schedule result_;
  std::unordered_map<BufferId, BufferId> ids_;  // by the goal's numbers
};

/// An algorithm only routes chunks between ranks. It has used all of their buffers.
void copy_own_chunks(const Goal& goal, const Case& point, Schedule& schedule) {
  std::unordered_map<std::string, BufferId> ids;
  for (const Buffer& buffer : schedule.buffers) ids.emplace(buffer.name, ids.size());
  const auto own = [&](const Span& span) { return Span{ids.at(goal.buffer(span.buffer).name), span.offset}; };
  for (const Need& need : goal.needs) {
    const std::size_t rank = Goal::rank_of(need.from);
    if (rank != Goal::rank_of(need.to)) continue;
    Transfer& transfer = schedule.transfers.emplace_back(pattern_transfer(point, schedule, rank, rank));
    transfer.from = {own(need.from)};
    transfer.to = {own(need.to)};
    transfer.bytes = need.bytes;
  }
}

}  // namespace

Schedule schedule_for(const Goal& goal, const Case& point) {
  const Settings& settings = point.settings;
  require_algorithm(settings);
  const bool direct = settings.algorithm == Algorithm::direct;
  if (settings.matrix && (!direct || settings.executor.kind == ExecutorKind::swap))
    throw Unsupported("a matrix of sizes is sent directly, by copies");
  if (goal.in_place && !direct)
    throw Unsupported(
        fmt::format("the {} algorithm copies, and the swap executor runs only exchanges", name_of(settings.algorithm)));
  if (is_reduction(goal.pattern)) return flow_schedule(goal, point);
  Schedule schedule =
      settings.algorithm == Algorithm::hierarchical ? flow_schedule(goal, point) : Algorithms(goal, point).run();
  if (!direct && settings.own_chunk) copy_own_chunks(goal, point, schedule);
  return schedule;
}

Schedule random_schedule(const Case& point) {
  require_algorithm(point.settings);
  const Settings& settings = point.settings;
  Schedule schedule{{}, {}, settings.size, {}};
  std::mt19937_64 draw(settings.seed);
  for (std::size_t left = 1 + draw() % kMostRandomTransfers; left > 0; --left) {
    const Bytes longest = settings.size >> (draw() % static_cast<Bytes>(std::bit_width(settings.size)));
    const Bytes bytes = 1 + draw() % longest;
    const std::size_t from = draw() % point.ranks.size();
    const std::size_t to = draw() % point.ranks.size();
    const auto end = [&](std::size_t rank, Bytes offset) {
      schedule.buffers.push_back({fmt::format("b{}", schedule.buffers.size()), point.ranks[rank], offset + bytes});
      return Span{schedule.buffers.size() - 1, offset};
    };
    Transfer& transfer = schedule.transfers.emplace_back(pattern_transfer(point, schedule, from, to));
    transfer.from = {end(from, settings.from_offset)};
    transfer.to = {end(to, settings.to_offset)};
    transfer.bytes = bytes;
  }
  return schedule;
}

}  // namespace xferlab::planner
