#pragma once

// Whether one case's time has changed, from its rounds before and after.

#include "analysis/slow_runs.hpp"

namespace xferlab::analysis {

/// The chance that any row of a comparison is called changed when it is not.
inline constexpr double kComparisonError = 0.01;
/// The chance that a row which has changed by the threshold is called `same`.
inline constexpr double kEquivalenceError = 0.05;
inline constexpr double kDefaultThreshold = 0.03;
/// How far two processes of a real machine are taken to differ, where too few were run to see it.
inline constexpr double kAssumedDrift = 0.15;
inline constexpr double kAssumedHostDrift = 0.3;

/// Of the logarithm of a case's time, from one process to the next.
struct Scatter {
  double variance = 0;
  double degrees_of_freedom = 0;
};

/// A case's rounds in each process of each side. Neither side is empty.
struct Evidence {
  std::vector<Rounds> before;
  std::vector<Rounds> after;
  bool copied_by_host = false;          // so that it drifts with the processor's clock and its other users too
  std::size_t looks = 1;                // at how many places in a history this split could have been found
  std::optional<Scatter> scatter = {};  // where the rest of a history shows it better than these do
};

struct Judging {
  double threshold = kDefaultThreshold;
  bool interleaved = false;     // the sides' rounds ran in turn, in one process
  std::optional<double> drift;  // between processes, where it is known
  bool of_logs = false;         // each process is another tool's log
};

struct Change {
  Verdict verdict = Verdict::unmatched;
  std::optional<double> before_us;  // the geometric mean of the rounds' medians
  std::optional<double> after_us;
  std::optional<double> ratio;
  std::optional<Interval> interval;      // holds together with those of all rows: `worse` and `better` rest on it
  std::optional<Interval> own_interval;  // of this row alone: `same` rests on it
  std::size_t before_count = 0;          // of processes; of rounds where each side is one process
  std::size_t after_count = 0;
  std::string reason;
  bool unsteady = false;  // the verdict is on some slow runs, which the ratio does not show
};

std::vector<Change> judge_changes(std::span<const Evidence> rows, const Judging& judging);

/// The geometric mean of the rounds' medians, with each process counted alike. There is at least one.
double typical_time(const std::vector<Rounds>& processes);

}  // namespace xferlab::analysis
