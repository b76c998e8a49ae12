#include "analysis/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/inference.hpp"

namespace xferlab {
namespace {

/// The share of a pattern's size that crosses one rank's links, as in nccl-tests.
double bus_factor(Pattern pattern, double ranks) {
  const bool whole = pattern == Pattern::broadcast || pattern == Pattern::ring || pattern == Pattern::p2p;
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

std::optional<double> relative_margin(const std::vector<Round>& rounds) {
  if (rounds.size() < 2) return std::nullopt;
  std::vector<double> logs;
  logs.reserve(rounds.size());
  for (const auto& round : rounds) logs.push_back(std::log(median(round.samples_us)));
  const double margin = std::expm1(paired_difference(std::vector<double>(logs.size()), logs).half_width(0.05));
  return margin < 1e-12 ? 0 : margin;  // equal rounds, but for rounding
}

CacheState cache_of(const CaseInfo& info) {
  return keyword_value<CacheState>(to_string(field_value(info.settings, "cache"))).value_or(CacheState::hot);
}

Pattern pattern_of(const CaseInfo& info) {
  return keyword_value<Pattern>(to_string(field_value(info.settings, "pattern"))).value_or(Pattern::none);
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
  summary.time_us = median(samples);
  summary.mean_us = mean_of(calm);
  summary.min_us = std::ranges::min(samples);
  summary.p99_us = quantile(calm, 0.99);
  summary.gb_per_s = gb_per_s(static_cast<double>(info.moved_bytes), summary.time_us);
  summary.margin = relative_margin(result.rounds);
  const std::string matrix = to_string(field_value(info.settings, "matrix"));
  const bool even = matrix.empty() || matrix == "none";
  const double blocks = to_double(to_string(field_value(info.settings, "block_count"))).value_or(1);
  const Pattern pattern = pattern_of(info);
  if (pattern == Pattern::ping_pong) {
    summary.round_trip_us = summary.time_us / to_double(to_string(field_value(info.settings, "laps"))).value_or(1);
  } else if (pattern != Pattern::none && pattern != Pattern::random && even && info.ranks > 0) {
    const double algbw = gb_per_s(static_cast<double>(info.size_bytes) * blocks, summary.time_us);
    summary.algbw_gb_per_s = algbw;
    summary.busbw_gb_per_s = algbw * bus_factor(pattern, static_cast<double>(info.ranks.value_or(1)));
  }
  return summary;
}

}  // namespace xferlab
