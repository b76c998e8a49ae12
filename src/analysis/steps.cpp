#include "analysis/steps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "analysis/inference.hpp"
#include "analysis/statistics.hpp"

namespace xferlab::analysis {
namespace {

constexpr double kLeastNoise = 1e-4;

/// From the differences of neighbours, which a change of level touches only once, and a slope all alike.
double noise_in(std::span<const double> values) {
  std::vector<double> moves;
  for (std::size_t i = 1; i < values.size(); ++i) moves.push_back(values[i] - values[i - 1]);
  // A few moves cannot tell a step from noise, so every one of them is offered as a step.
  return moves.size() < 4 ? kLeastNoise : std::max(kLeastNoise, median_deviation(moves) / std::numbers::sqrt2);
}

/// Values that have become erratic must not pass for the noise of those before them.
double noise_of(std::span<const double> values) {
  constexpr std::size_t kFirstMoves = 5;
  constexpr double kMostGrowth = 4;
  if (values.size() <= kFirstMoves) return noise_in(values);
  double early = 0;
  for (std::size_t i = 0; i < kFirstMoves; ++i) early += std::abs(values[i + 1] - values[i]) / kFirstMoves;
  return std::min(noise_in(values), std::max(kLeastNoise, kMostGrowth * early));
}

Stretch without_spikes(std::span<const double> values, double noise) {
  Stretch kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i > 0 && i + 1 < values.size()) {
      const auto [low, high] = std::minmax(values[kept.back()], values[i + 1]);
      if (std::max(low - values[i], values[i] - high) > std::max(4 * noise, 2 * (high - low))) continue;
    }
    kept.push_back(i);
  }
  return kept;
}

}  // namespace

/// The least squares, with a price on each cut.
std::vector<Stretch> find_stretches(std::span<const double> values, double error) {
  const double noise = noise_of(values);
  const double price = std::pow(noise * normal_quantile(error / 2), 2);
  const Stretch calm = without_spikes(values, noise);
  std::vector<double> cost(calm.size() + 1, std::numeric_limits<double>::infinity());
  std::vector<std::size_t> last_start(calm.size() + 1);
  cost[0] = 0;
  for (std::size_t end = 1; end <= calm.size(); ++end) {
    double sum = 0;
    double squares = 0;
    for (std::size_t start = end; start-- > 0;) {
      const double value = values[calm[start]] - values[calm[end - 1]];
      sum += value;
      squares += value * value;
      const double total = cost[start] + price + squares - sum * sum / static_cast<double>(end - start);
      if (total > cost[end]) continue;
      cost[end] = total;
      last_start[end] = start;
    }
  }
  std::vector<Stretch> stretches;
  for (std::size_t end = calm.size(); end > 0; end = last_start[end]) {
    const auto own = std::span(calm).first(end).subspan(last_start[end]);
    stretches.emplace(stretches.begin(), own.begin(), own.end());
  }
  return stretches;
}

}  // namespace xferlab::analysis
