#include "planner/cases/census.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/limits.hpp"
#include "model/profile.hpp"
#include "model/recipe.hpp"
#include "parser/keys.hpp"
#include "planner/cases/listed.hpp"
#include "planner/cases/replay.hpp"
#include "planner/cases/steps.hpp"
#include "planner/schedules/kv_slices.hpp"

namespace xferlab::planner {
namespace {

// Counts are doubles, which cannot overflow.

double pieces(const Settings& settings) {
  if (settings.kv_cache && settings.kv_cache->reshard) return kv_slice_count(*settings.kv_cache->reshard);
  return static_cast<double>(std::max<std::size_t>(1, blocks_of(settings).count));
}

double listed_transfers(const SweepPoint& point, const Topology& topology) {
  if (is_replay(point))
    return static_cast<double>(
        std::min(point.source->profile->chosen_copies(point.settings).size(), limits::kReplayedCopies));
  double total = 0;
  for (const auto& spec : point.written(&Body::transfers)) {
    const double copies = combination_count(spec.each, point.bindings, topology);
    if (spec.is_pattern() && copies <= limits::kTransfers) {
      const auto steps = combinations(spec.each, point.bindings, topology);
      if (steps.size() > limits::kPatternSteps)
        throw InputError(spec.where,
                         fmt::format("the case is over the limit of {} steps with a pattern", limits::kPatternSteps));
      for (const Bindings& bindings : steps) {
        Amendment own = own_settings(point, spec, bindings);
        total += static_cast<double>(pattern_transfers(step_case(point, spec, own, topology)));
      }
      continue;
    }
    // Its own blocks may depend on its own names; those are counted as they are built.
    const bool own_blocks = parser::find_assignment(spec.settings, "blocks") != nullptr ||
                            parser::find_assignment(spec.settings, "times") != nullptr;
    Settings settings = point.settings;
    if (own_blocks && spec.each.names.empty()) own_settings(point, spec, point.bindings).apply(settings);
    total += own_blocks && !spec.each.names.empty() ? copies
                                                    : copies * pieces(settings) * static_cast<double>(settings.times);
  }
  return total;
}

}  // namespace

std::size_t pattern_transfers(const Case& point) {
  const Pattern pattern = point.settings.collective();
  const std::size_t ranks = point.ranks.size();
  const Algorithm algorithm = point.settings.algorithm;
  // Whether a sum is staged is not yet known, so each of its ends counts.
  if (is_reduction(pattern))
    return 2 * std::min<std::size_t>(ranks, kMaxTerms) *
           (pattern == Pattern::reduce ? 1 : std::min<std::size_t>(ranks, kMaxTerms));
  if (pattern == Pattern::all_to_all && algorithm == Algorithm::hierarchical) return 3 * ranks * ranks / 2;
  if (pattern == Pattern::all_gather || pattern == Pattern::all_to_all)
    return ranks * (point.settings.own_chunk ? ranks : ranks - 1);
  if (pattern == Pattern::ping_pong) return 2 * point.settings.laps;
  if (pattern == Pattern::latency) return 1;
  if (pattern == Pattern::random) return kMostRandomTransfers;
  return pattern == Pattern::p2p ? 2 : ranks;
}

void Census::add(const SweepPoint& point) {
  const SourceLocation& where = point.where;
  if (++cases_ > limits::kCases)
    throw InputError(where, fmt::format("the description is over the limit of {} cases", limits::kCases));
  const double once = point.settings.pattern == Pattern::none
                          ? listed_transfers(point, *topology_)
                          : static_cast<double>(pattern_transfers(point)) * pieces(point.settings);
  const double transfers = once * static_cast<double>(point.settings.repeat);
  if (transfers > limits::kTransfers) {
    throw InputError(where, fmt::format("the case has {:.0f} transfers, which is over the limit of {}", transfers,
                                        limits::kTransfers));
  }
  transfers_ += transfers / static_cast<double>(topology_->members().size());
  if (transfers_ > limits::kAllTransfers) {
    throw InputError(where,
                     fmt::format("the cases together are over the limit of {} transfers for each node; sweep over less",
                                 limits::kAllTransfers));
  }
}

}  // namespace xferlab::planner
