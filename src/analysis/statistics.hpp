#pragma once

#include <optional>
#include <vector>

#include "model/results.hpp"

namespace xferlab {

/// Interpolates between neighbours, as NumPy does. `values` is not empty.
double quantile(std::vector<double> values, double fraction);
inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

struct Summary {
  std::size_t samples = 0;
  double time_us = 0;
  double mean_us = 0;
  double min_us = 0;
  double p99_us = 0;
  double gb_per_s = 0;
  std::optional<double> algbw_gb_per_s;  // of a pattern
  std::optional<double> busbw_gb_per_s;
  std::optional<double> round_trip_us;  // of ping-pong
  std::optional<double> margin;
};

/// Nothing unless the case is ok.
std::optional<Summary> summarise(const CaseResult& result);

/// Half the width of the 95% interval of the time, relative to it. Rounds are the observations, so it needs two.
std::optional<double> relative_margin(const std::vector<Round>& rounds);

CacheState cache_of(const CaseInfo& info);
Pattern pattern_of(const CaseInfo& info);

constexpr double gb_per_s(double bytes, double us) { return bytes / us / 1e3; }

}  // namespace xferlab
