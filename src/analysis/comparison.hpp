#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/results.hpp"

namespace xferlab {

/// The first four say how B stands against A. The others say why that is not known.
enum class Verdict : std::uint8_t { better, worse, same, inconclusive, unmatched, unsupported, failed };

constexpr auto keywords(Verdict /*tag*/) {
  using enum Verdict;
  return std::array{Keyword{better, "better"},       Keyword{worse, "worse"},
                    Keyword{same, "same"},           Keyword{inconclusive, "inconclusive"},
                    Keyword{unmatched, "unmatched"}, Keyword{unsupported, "unsupported"},
                    Keyword{failed, "failed"}};
}

/// The chance that any interval of a comparison misses its true ratio.
inline constexpr double kComparisonError = 0.01;
inline constexpr double kDefaultThreshold = 0.03;

struct ComparisonSide {
  std::string label;
  std::vector<Results> runs;  // each from a process of its own
};

struct Interval {
  double low = 0;
  double high = 0;
};

struct ComparedRow {
  std::optional<CaseInfo> a;
  std::optional<CaseInfo> b;
  std::optional<double> a_us;  // the geometric mean of the rounds' medians
  std::optional<double> b_us;
  std::optional<double> ratio;  // B's time over A's
  std::optional<Interval> interval;
  std::size_t a_count = 0;  // of rounds, or of files
  std::size_t b_count = 0;
  Verdict verdict = Verdict::unmatched;
  std::string reason;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a row has at least one side
  [[nodiscard]] const CaseInfo& info() const { return a ? *a : *b; }
};

struct EnvironmentDifference {
  std::string name;
  std::string a;
  std::string b;
};

struct Comparison {
  std::string a_label;
  std::string b_label;
  MachineRecord a_machine;
  MachineRecord b_machine;
  double threshold = kDefaultThreshold;
  std::string method;
  std::vector<EnvironmentDifference> differences;
  std::vector<ComparedRow> rows;
  std::vector<Omission> skipped;
  bool interrupted = false;

  [[nodiscard]] bool simulated() const { return a_machine.simulated || b_machine.simulated; }
};

/// `interleaved` says that the sides' rounds were run side by side.
Comparison compare(const ComparisonSide& a, const ComparisonSide& b, double threshold, bool interleaved);

/// The columns verdict, ratio, ci_low and ci_high.
std::vector<Field> verdict_fields(const ComparedRow& row);

/// Whether the whole interval is on one side of the threshold, so that more rounds would change nothing.
bool is_settled(const ComparedRow& row, double threshold);

}  // namespace xferlab
