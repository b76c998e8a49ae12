#include "analysis/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/inference.hpp"

namespace xferlab::analysis {
namespace {

/// The share of a pattern's size that crosses one rank's links, as in nccl-tests.
double bus_factor(Pattern pattern, double ranks) {
  const bool whole = pattern == Pattern::broadcast || pattern == Pattern::ring || pattern == Pattern::p2p ||
                     pattern == Pattern::reduce;
  if (pattern == Pattern::all_reduce) return 2 * (ranks - 1) / ranks;
  return whole ? 1 : (ranks - 1) / ranks;
}

}  // namespace

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, values.size() - 1);
  return values[below] + (values[above] - values[below]) * (position - static_cast<double>(below));
}

double median_without(std::span<const double> sorted, double own) {
  const auto skipped = static_cast<std::size_t>(std::ranges::lower_bound(sorted, own) - sorted.begin());
  const auto other = [&](std::size_t i) { return sorted[i < skipped ? i : i + 1]; };
  const std::size_t others = sorted.size() - 1;
  return std::midpoint(other((others - 1) / 2), other(others / 2));
}

double median_deviation(std::vector<double> values) {
  constexpr double kDeviationsInOneMedianDistance = 1.4826;
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return kDeviationsInOneMedianDistance * median(std::move(values));
}

std::vector<Rounds> by_process(Rounds rounds) {
  std::vector<Rounds> processes;
  while (!rounds.empty()) {
    const auto end =
        std::ranges::find_if(rounds, [&](const Round& round) { return round.process != rounds[0].process; });
    processes.emplace_back(rounds.begin(), end);
    rounds = {end, rounds.end()};
  }
  return processes;
}

double median_time(Rounds rounds) {
  std::vector<double> samples;
  for (const auto& round : rounds) samples.insert(samples.end(), round.samples_us.begin(), round.samples_us.end());
  return median(std::move(samples));
}

std::vector<double> log_medians(Rounds rounds) {
  std::vector<double> logs;
  logs.reserve(rounds.size());
  for (const auto& round : rounds) logs.push_back(std::log(median(round.samples_us)));
  return logs;
}

std::optional<double> relative_margin(Rounds rounds) {
  if (rounds.size() < 2) return std::nullopt;
  std::vector<double> logs;
  for (const Rounds process : by_process(rounds)) logs.push_back(std::log(median_time(process)));
  if (logs.size() == 1) logs = log_medians(rounds);
  constexpr double kWidest = 50;  // keeps it finite
  const double margin = std::expm1(std::min(kWidest, median_half_width(logs, std::log(median_time(rounds)))));
  return margin < 1e-12 ? 0 : margin;  // equal rounds, but for rounding
}

bool is_precise(Rounds rounds, double precision) {
  constexpr std::size_t kFewestObservations = 5;
  const std::size_t processes = by_process(rounds).size();
  return (processes > 1 ? processes : rounds.size()) >= kFewestObservations && relative_margin(rounds) <= precision;
}

std::optional<Summary> summarise(const CaseResult& result) {
  std::vector<double> samples;
  std::vector<double> calm;  // a median can bear the others, and a mean or a tail cannot
  for (const auto& round : result.rounds) {
    samples.insert(samples.end(), round.samples_us.begin(), round.samples_us.end());
    std::ranges::copy(undisturbed(round.samples_us), std::back_inserter(calm));
  }
  const CaseInfo& info = result.info;
  if (info.status != Status::ok || samples.empty()) return std::nullopt;

  Summary summary;
  summary.samples = samples.size();
  summary.processes = by_process(result.rounds).size();
  summary.time_us = median(samples);
  summary.mean_us = mean_of(calm);
  summary.min_us = std::ranges::min(samples);
  summary.p99_us = quantile(calm, 0.99);
  summary.has_tail = calm.size() >= 100;
  summary.gb_per_s = gb_per_s(static_cast<double>(info.moved_bytes), summary.time_us);
  summary.margin = relative_margin(result.rounds);
  if (info.ceiling.us) summary.of_bottleneck = *info.ceiling.us / summary.time_us;
  if (const auto& bound_us = info.ceiling.bound_us) {
    constexpr double kClearly = 1.03;  // healthy hardware may pass its rates by this much
    const double share = *bound_us / summary.time_us;
    const bool spares_links = info.ceiling.us < *bound_us * (1 - 1e-9);
    summary.of_bound = spares_links ? std::min(1.0, share) : share;
    summary.beats_bound = spares_links && share > kClearly;
  }
  if (info.traits.items != 0) {
    const double request_us = summary.time_us / static_cast<double>(info.traits.repeat);
    summary.ms_per_request = request_us / 1e3;
    summary.tokens_per_s = static_cast<double>(info.traits.items) / request_us * 1e6;
  }
  const Pattern pattern = info.traits.pattern;
  if (pattern == Pattern::latency) {
    summary.latency_ns =
        1e3 * summary.time_us * Chase::kLinkBytes / static_cast<double>(std::max<Bytes>(1, info.moved_bytes));
  } else if (pattern == Pattern::ping_pong) {
    summary.round_trip_us = summary.time_us / static_cast<double>(info.traits.laps * info.traits.repeat);
  } else if (pattern != Pattern::none && pattern != Pattern::random && !info.traits.has_matrix && info.ranks > 0 &&
             info.moved_bytes != 0) {
    const auto times = static_cast<double>(info.traits.collectives());
    const double algbw = gb_per_s(static_cast<double>(info.size_bytes) * times, summary.time_us);
    summary.algbw_gb_per_s = algbw;
    summary.busbw_gb_per_s = algbw * bus_factor(pattern, static_cast<double>(info.ranks.value_or(1)));
  }
  return summary;
}

bool may_be_rivals(const CaseInfo& a, const CaseInfo& b) {
  const auto meet = [](const PlaceList& some, const PlaceList& others) {
    if (some.empty() || others.empty()) return some.empty() == others.empty();
    const auto own = some.all();
    return std::ranges::find_first_of(own, others.all(), {}, &Place::device, &Place::device) != own.end();
  };
  return a.traits.pattern != Pattern::none || a.status != Status::ok ||
         (meet(a.traits.sources, b.traits.sources) && meet(a.traits.destinations, b.traits.destinations));
}

std::vector<Row> make_rows(const Results& results) {
  std::vector<Row> rows;
  std::map<std::string_view, std::size_t> positions;
  for (const auto& result : results.cases) {
    positions[result.info.id] = rows.size();
    rows.push_back({&result, summarise(result), std::nullopt, results.machine.simulated});
  }
  for (auto& row : rows) {
    const auto position = positions.find(row.result->info.baseline);
    if (position == positions.end()) continue;
    Row& baseline = rows[position->second];
    if (&baseline == &row || !baseline.summary || !may_be_rivals(row.result->info, baseline.result->info)) continue;
    if (!row.result->info.is_modelled() || !baseline.result->info.is_modelled()) continue;
    baseline.speedup = 1;
    if (row.summary) row.speedup = baseline.summary->time_us / row.summary->time_us;
  }
  return rows;
}

}  // namespace xferlab::analysis
