#include "analysis/inference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace xferlab {
namespace {

double count_of(std::span<const double> values) { return static_cast<double>(values.size()); }

double variance_of(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return values.size() < 2 ? 0 : squares / (count_of(values) - 1);
}

/// The x in [low, high] at which a falling function has `value`, bisecting on a logarithmic scale.
template <class Function>
double solve_falling(const Function& function, double value, double low, double high) {
  for (int step = 0; step < 60; ++step) {
    const double middle = std::sqrt(low * high);
    (function(middle) > value ? low : high) = middle;
  }
  return high;
}

/// The regularised incomplete beta function, by its hypergeometric series (DLMF 8.17.8).
double incomplete_beta(double x, double a, double b) {
  if (x > (a + 1) / (a + b + 2)) return 1 - incomplete_beta(1 - x, b, a);
  double sum = 0;
  double term = 1;
  for (int n = 0; term > sum * 1e-15; ++n) {
    sum += term;
    term *= x * (a + b + n) / (a + 1 + n);
  }
  return std::exp(a * std::log(x) + b * std::log1p(-x)) / (a * std::beta(a, b)) * sum;
}

// By recurrence up to where the asymptotic series is accurate.
double digamma(double x) { return x < 6 ? digamma(x + 1) - 1 / x : std::log(x) - 1 / (2 * x) - 1 / (12 * x * x); }
double trigamma(double x) {
  return x < 6 ? trigamma(x + 1) + 1 / (x * x) : 1 / x + 1 / (2 * x * x) + 1 / (6 * x * x * x);
}

}  // namespace

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / count_of(values);
}

double student_quantile(double tail, double degrees_of_freedom) {
  const double nu = degrees_of_freedom;
  return solve_falling([nu](double t) { return incomplete_beta(nu / (nu + t * t), nu / 2, 0.5) / 2; }, tail, 1e-3,
                       1e12);
}

double Difference::half_width(double two_sided_error) const {
  return student_quantile(two_sided_error / 2, degrees_of_freedom) * std::sqrt(variance * scale);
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
  constexpr std::size_t kFewestRows = 8;
  constexpr double kMostBorrowed = 16;  // degrees of freedom; real noise has heavier tails than the theory
  constexpr double kLeastVariance = 1e-14;
  std::vector<double> logs;  // each an unbiased estimate of the log of a row's variance
  double expected_scatter = 0;
  for (const auto& row : differences) {
    if (row.degrees_of_freedom == 0) continue;
    const double half = row.degrees_of_freedom / 2;
    logs.push_back(std::log(std::max(row.variance, kLeastVariance)) - digamma(half) + std::log(half));
    expected_scatter += trigamma(half);
  }
  if (logs.size() < kFewestRows) return;
  const double half =
      solve_falling(trigamma, variance_of(logs) - expected_scatter / count_of(logs), 1e-3, kMostBorrowed / 2);
  const double typical = std::exp(mean_of(logs) + digamma(half) - std::log(half));
  for (auto& row : differences) {
    if (row.degrees_of_freedom == 0) continue;
    const double total = row.degrees_of_freedom + 2 * half;
    row.variance = std::max(row.variance, (row.degrees_of_freedom * row.variance + 2 * half * typical) / total);
    row.degrees_of_freedom = total;
  }
}

}  // namespace xferlab
