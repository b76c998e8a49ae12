#include "analysis/inference.hpp"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/roots.hpp>
#include <cmath>
#include <map>
#include <numeric>

namespace xferlab::analysis {
namespace {

double count_of(std::span<const double> values) { return static_cast<double>(values.size()); }

/// The x in [low, high] at which trigamma has `value`, or the nearer end.
double inverse_trigamma(double value, double low, double high) {
  const auto excess = [value](double x) { return boost::math::trigamma(x) - value; };
  if (excess(high) >= 0) return high;
  if (excess(low) <= 0) return low;
  return boost::math::tools::bisect(excess, low, high, boost::math::tools::eps_tolerance<double>(30)).first;
}

/// How often each of `count` values, in rising order, is the median of a resample of them.
std::vector<double> median_weights(std::size_t count) {
  const auto n = static_cast<double>(count);
  std::vector<double> weights;
  weights.reserve(count);
  const auto below = [n](std::size_t i) {
    return boost::math::ibeta((n + 1) / 2, (n + 1) / 2, static_cast<double>(i) / n);
  };
  for (std::size_t i = 0; i < count; ++i) weights.push_back(below(i + 1) - below(i));
  return weights;
}

}  // namespace

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / count_of(values);
}

double variance_of(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return values.size() < 2 ? 0 : squares / (count_of(values) - 1);
}

double student_quantile(double tail, double degrees_of_freedom) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), tail));
}

double normal_quantile(double tail) { return quantile(complement(boost::math::normal(), tail)); }

double Difference::half_width(double two_sided_error) const {
  return student_quantile(two_sided_error / 2, degrees_of_freedom) * std::sqrt(variance * scale);
}

double median_half_width(std::vector<double> values, double centre) {
  // A fleet asks the same of a hundred thousand rows.
  thread_local std::map<std::size_t, std::pair<double, std::vector<double>>> by_count;
  auto& [t, weights] = by_count[values.size()];
  if (weights.empty()) {
    t = student_quantile(0.025, count_of(values) - 1);
    weights = median_weights(values.size());
  }
  std::ranges::sort(values);
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); ++i) squares += weights[i] * std::pow(values[i] - centre, 2);
  return t * std::sqrt(squares);
}

Difference independent_difference(std::span<const double> a, std::span<const double> b) {
  Difference result{mean_of(b) - mean_of(a), variance_of(a) + variance_of(b), 1 / count_of(a) + 1 / count_of(b),
                    count_of(a) + count_of(b) - 2};
  if (a.size() < 2 || b.size() < 2 || result.variance == 0) return result;
  const double share_a = variance_of(a) / count_of(a);
  const double share_b = variance_of(b) / count_of(b);
  result.variance = (share_a + share_b) / result.scale;
  result.degrees_of_freedom = (share_a + share_b) * (share_a + share_b) /
                              (share_a * share_a / (count_of(a) - 1) + share_b * share_b / (count_of(b) - 1));
  return result;
}

Difference paired_difference(std::span<const double> a, std::span<const double> b) {
  std::vector<double> differences(std::min(a.size(), b.size()));
  for (std::size_t i = 0; i < differences.size(); ++i) differences[i] = b[i] - a[i];
  return {mean_of(differences), variance_of(differences), 1 / count_of(differences), count_of(differences) - 1};
}

void share_variances(std::span<Difference> differences) {
  using boost::math::digamma;
  constexpr std::size_t kFewestRows = 8;
  constexpr double kMostBorrowed = 16;  // degrees of freedom; real noise has heavier tails than the theory
  constexpr double kLeastVariance = 1e-14;
  std::vector<double> logs;  // each an unbiased estimate of the log of a row's variance
  double expected_scatter = 0;
  for (const auto& row : differences) {
    if (row.degrees_of_freedom == 0) continue;
    const double half = row.degrees_of_freedom / 2;
    logs.push_back(std::log(std::max(row.variance, kLeastVariance)) - digamma(half) + std::log(half));
    expected_scatter += boost::math::trigamma(half);
  }
  if (logs.size() < kFewestRows) return;
  const double half = inverse_trigamma(variance_of(logs) - expected_scatter / count_of(logs), 1e-3, kMostBorrowed / 2);
  const double typical = std::exp(mean_of(logs) + digamma(half) - std::log(half));
  for (auto& row : differences) {
    if (row.degrees_of_freedom == 0) continue;
    const double total = row.degrees_of_freedom + 2 * half;
    row.variance = std::max(row.variance, (row.degrees_of_freedom * row.variance + 2 * half * typical) / total);
    row.degrees_of_freedom = total;
  }
}

}  // namespace xferlab::analysis
