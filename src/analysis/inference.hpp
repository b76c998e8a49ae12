#pragma once

#include <span>
#include <vector>

namespace xferlab::analysis {

double mean_of(std::span<const double> values);
/// The sample variance, which is 0 for a single value.
double variance_of(std::span<const double> values);

/// The t for which Student's distribution has `tail` of its mass above t.
double student_quantile(double tail, double degrees_of_freedom);
double normal_quantile(double tail);

/// Half the 95% interval about `centre` of a median over two or more independent groups, whose own medians are
/// `values`. It takes Maritz and Jarrett's standard error, which one stray group among many does not inflate.
double median_half_width(std::vector<double> values, double centre);

/// An estimate of mean(b) - mean(a). Its squared standard error is variance x scale.
struct Difference {
  double mean = 0;
  double variance = 0;  // of one observation
  double scale = 0;
  double degrees_of_freedom = 0;  // 0: nothing is known of the variance

  [[nodiscard]] double half_width(double two_sided_error) const;
};

/// Welch's estimate. A side with one observation borrows the other's variance.
Difference independent_difference(std::span<const double> a, std::span<const double> b);
/// For observations taken side by side, which cancels drift.
Difference paired_difference(std::span<const double> a, std::span<const double> b);

/// Lets rows with few observations lean on the others, as far as their variances agree (Smyth's moderated t). A
/// variance is only ever raised, so a row that really is noisy stays so.
void share_variances(std::span<Difference> differences);

}  // namespace xferlab::analysis
