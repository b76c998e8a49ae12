#include "analysis/change.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "analysis/inference.hpp"

namespace xferlab::analysis {
namespace {

constexpr double kOwnError = 2 * kEquivalenceError;  // two one-sided tests
constexpr std::size_t kAdvisedProcesses = 10;
/// Fewer on a side say so little of the drift that assuming it can be the tighter.
constexpr std::size_t kEnoughProcesses = 4;

/// Logarithms of times.
struct Observations {
  std::vector<double> rounds;
  std::vector<double> processes;

  Observations(const std::vector<Rounds>& side, std::optional<SlowRuns> slow_runs) {
    for (const Rounds process : side) {
      const std::vector<double> logs = slow_runs ? slow_runs_logs(process, *slow_runs) : log_medians(process);
      rounds.insert(rounds.end(), logs.begin(), logs.end());
      processes.push_back(mean_of(logs));
    }
  }
};

/// Samples of a round are not independent, nor rounds of a process, so the widest level with repeats is the unit.
struct Estimate {
  Difference over_rounds;
  Difference over_processes;  // has no degree of freedom unless each side has two
  double before = 0;
  std::size_t before_count = 0;
  std::size_t after_count = 0;
  std::size_t fewest_processes = 0;
  double assumed_drift;

  Estimate(const Evidence& evidence, bool interleaved, std::optional<SlowRuns> slow_runs)
      : assumed_drift(std::log1p(evidence.copied_by_host ? kAssumedHostDrift : kAssumedDrift)) {
    Observations a(evidence.before, slow_runs);
    Observations b(evidence.after, slow_runs);
    fewest_processes = std::min(a.processes.size(), b.processes.size());
    const bool by_round = a.processes.size() + b.processes.size() == 2;
    if (interleaved) {
      a.rounds.resize(std::min(a.rounds.size(), b.rounds.size()));
      b.rounds.resize(a.rounds.size());
    }
    over_rounds = interleaved ? paired_difference(a.rounds, b.rounds) : independent_difference(a.rounds, b.rounds);
    over_processes = independent_difference(a.processes, b.processes);
    if (by_round) over_processes.mean = over_rounds.mean;
    if (fewest_processes < 2) over_processes.degrees_of_freedom = 0;
    if (evidence.scatter && !slow_runs) {
      over_processes.variance = evidence.scatter->variance;
      over_processes.degrees_of_freedom = evidence.scatter->degrees_of_freedom;
      fewest_processes = std::max(fewest_processes, kEnoughProcesses);
    }
    before = mean_of(by_round ? a.rounds : a.processes);
    before_count = (by_round ? a.rounds : a.processes).size();
    after_count = (by_round ? b.rounds : b.processes).size();
  }
};

/// Half the width of an interval from the rounds, widened by the drift that they cannot show.
std::optional<double> width_with_drift(const Estimate& estimate, std::optional<double> drift, double error) {
  const Difference& rounds = estimate.over_rounds;
  const bool repeats = rounds.degrees_of_freedom > 0;
  if (drift) {
    if (!repeats) return std::nullopt;
    return std::hypot(rounds.half_width(error), normal_quantile(error / 2) * *drift * std::numbers::sqrt2);
  }
  return estimate.assumed_drift + (repeats ? rounds.half_width(0.05) : estimate.assumed_drift);
}

std::optional<double> half_width(const Estimate& estimate, const Judging& judging, double error) {
  const auto by_rounds = [&] { return width_with_drift(estimate, judging.interleaved ? 0 : judging.drift, error); };
  if (estimate.over_processes.degrees_of_freedom == 0) return by_rounds();
  const double width = estimate.over_processes.half_width(error);
  return estimate.fewest_processes >= kEnoughProcesses ? width : std::min(width, by_rounds().value_or(width));
}

std::string advice(const Estimate& estimate, const Judging& judging, double error) {
  const bool by_process = estimate.fewest_processes > 1;
  if (!by_process && judging.of_logs) {
    return fmt::format(
        "with one log on a side, drift between runs could explain this or hide a change; "
        "give about {} logs a side, as in compare 'a*.log' 'b*.log'",
        kAdvisedProcesses);
  }
  if (!by_process && !judging.interleaved && judging.drift != 0) {
    return fmt::format(
        "with one process on a side, drift between processes could explain this or hide a change; "
        "run each side with --processes {}",
        kAdvisedProcesses);
  }
  const Difference& difference = by_process ? estimate.over_processes : estimate.over_rounds;
  if (difference.degrees_of_freedom == 0)
    return "one round a side says nothing of the noise; run with 'rounds' of 3 or more";
  // With many observations the interval has the normal distribution's width, which shrinks with their root.
  const double limit = std::log1p(judging.threshold);
  const double size = std::abs(difference.mean);
  const double standard_error = std::sqrt(difference.variance * difference.scale);
  double shrink = normal_quantile(kOwnError / 2) * standard_error / std::max(std::abs(limit - size), limit / 4);
  if (size > limit) shrink = std::max(shrink, normal_quantile(error / 2) * standard_error / size);
  const auto count = static_cast<double>(std::min(estimate.before_count, estimate.after_count));
  const double wanted = count * std::exp2(std::ceil(std::log2(std::max(shrink * shrink, 2.0))));
  if (wanted > 1000) return "too noisy for this threshold";
  const char* runs = judging.of_logs ? "logs" : "processes";
  return fmt::format("about {:.0f} {} a side would settle it", wanted, by_process ? runs : "rounds");
}

/// A change must be real, allowing for the number of rows, and surely beyond the threshold.
Change judge(const Estimate& estimate, const Judging& judging, double error) {
  const double mean = estimate.over_processes.mean;
  Change change{.verdict = Verdict::inconclusive,
                .before_us = std::exp(estimate.before),
                .after_us = std::exp(estimate.before + mean),
                .ratio = std::exp(mean),
                .interval = {},
                .own_interval = {},
                .before_count = estimate.before_count,
                .after_count = estimate.after_count,
                .reason = {}};
  const auto together = half_width(estimate, judging, error);
  const auto alone = half_width(estimate, judging, kOwnError);
  if (together && alone) {
    const auto around = [mean](double width) {
      constexpr double kWidest = 50;  // keeps the bounds finite
      return Interval{std::exp(mean - std::min(width, kWidest)), std::exp(mean + std::min(width, kWidest))};
    };
    change.interval = around(*together);
    change.own_interval = around(*alone);
    const double limit = std::log1p(judging.threshold);
    const double size = std::abs(mean);
    if (size + *alone <= limit) change.verdict = Verdict::same;
    if (size - *alone > limit && size > *together) change.verdict = mean > 0 ? Verdict::worse : Verdict::better;
  }
  if (change.verdict == Verdict::inconclusive) change.reason = advice(estimate, judging, error);
  return change;
}

void share_variances(std::vector<Estimate>& estimates, Difference Estimate::* level) {
  std::vector<Difference> differences;
  differences.reserve(estimates.size());
  for (const auto& estimate : estimates) differences.push_back(estimate.*level);
  share_variances(differences);
  for (std::size_t i = 0; i < estimates.size(); ++i) estimates[i].*level = differences[i];
}

/// On the medians, or on one kind of slow_runs.
std::vector<Change> judge_all(std::span<const Evidence> rows, const Judging& judging,
                              std::optional<SlowRuns> slow_runs) {
  std::vector<Estimate> estimates;
  estimates.reserve(rows.size());
  for (const auto& row : rows) estimates.emplace_back(row, judging.interleaved, slow_runs);
  share_variances(estimates, &Estimate::over_rounds);
  share_variances(estimates, &Estimate::over_processes);
  std::vector<Change> changes;
  changes.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    changes.push_back(
        judge(estimates[i], judging, kComparisonError / static_cast<double>(rows.size() * rows[i].looks)));
  return changes;
}

/// A median does not see a link that has become slow in some of its runs, or late.
void judge_slow_runs(std::span<const Evidence> rows, const Judging& judging, SlowRuns kind,
                     std::vector<Change>& changes) {
  const auto is_common = [kind](const std::vector<Rounds>& side) {
    return 2 * std::ranges::count_if(side, [kind](Rounds rounds) { return has_slow_runs(rounds, kind); }) >
           std::ssize(side);
  };
  std::vector<Change> slow;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Change& change = changes[i];
    if (change.verdict == Verdict::worse || !is_common(rows[i].after)) continue;
    if (slow.empty()) slow = judge_all(rows, judging, kind);
    const bool in_doubt =
        change.verdict == Verdict::same && slow[i].verdict == Verdict::inconclusive && !is_common(rows[i].before);
    if (slow[i].verdict != Verdict::worse && !in_doubt) continue;
    change.verdict = slow[i].verdict;
    change.unsteady = true;
    change.reason = fmt::format("unsteady: the ratio is {:.3f} {}", slow[i].ratio.value_or(0), slow_runs_words(kind));
  }
}

/// A mean does not settle a link that is slow in only some of its processes, since those also widen its interval.
void judge_slow_processes(const Evidence& row, const Judging& judging, Change& change) {
  constexpr std::size_t kFewest = 3;
  constexpr double kDeviations = 4;
  if (change.verdict != Verdict::inconclusive || row.before.size() < kEnoughProcesses || row.looks > 1) return;
  const std::vector<double> before = Observations(row.before, std::nullopt).processes;
  const std::vector<double> after = Observations(row.after, std::nullopt).processes;
  const double limit = std::ranges::max(before) + std::log1p(std::max(kAssumedDrift, judging.threshold)) +
                       kDeviations * median_deviation(before);
  const auto slow = static_cast<std::size_t>(std::ranges::count_if(after, [limit](double one) { return one > limit; }));
  if (slow < std::max(kFewest, after.size() / 5)) return;
  change.verdict = Verdict::worse;
  change.unsteady = true;
  change.reason = fmt::format("unsteady: {} of {} processes are far slower than any before", slow, after.size());
}

}  // namespace

double typical_time(const std::vector<Rounds>& processes) {
  return std::exp(mean_of(Observations(processes, std::nullopt).processes));
}

std::vector<Change> judge_changes(std::span<const Evidence> rows, const Judging& judging) {
  std::vector<Change> changes = judge_all(rows, judging, std::nullopt);
  for (const SlowRuns kind : kSlowRuns) judge_slow_runs(rows, judging, kind, changes);
  for (std::size_t i = 0; i < rows.size(); ++i) judge_slow_processes(rows[i], judging, changes[i]);
  return changes;
}

}  // namespace xferlab::analysis
