#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/change.hpp"
#include "analysis/environments.hpp"
#include "analysis/pairing.hpp"
#include "analysis/subject.hpp"

namespace xferlab::analysis {

/// The culprit of the findings that only --strict makes.
inline constexpr const char* kStrict = "--strict";

/// How the rows of another tool's log are paired and judged. Its reader gives these.
struct LogRules {
  using Rows = std::span<const CaseInfo* const>;
  struct Partner {
    const CaseInfo* row = nullptr;
    const CaseInfo* own = nullptr;
    Change* change = nullptr;
  };

  /// Each case with its row, if there is one: `a` indexes the log, and `b` the cases. Several cases may have one row.
  /// Rows that no case has come last.
  std::vector<Pair> (*pair_with_log)(Rows log, Rows cases) = nullptr;
  std::vector<Pair> (*pair_logs)(Rows a, Rows b) = nullptr;
  /// Widens the intervals by the two figures below. Only a change that is still clear keeps its verdict, and only if
  /// the case and the row did the same work.
  void (*allow_for_log)(const CaseInfo& row, const CaseInfo& own, double threshold, Change& change) = nullptr;
  double other_clock_us = 0;   // what the clocks may differ by
  double one_observation = 1;  // the factor by which one figure of the log may be off
  std::string_view tool = "nccl-tests";
  /// Then sees all the judged partners of one row together, if the log does not say which of them it ran like.
  void (*weigh_partners)(std::span<const Partner> partners) = nullptr;
};

/// The differences of work that the user wants judged. Other partners that do different work are only shown.
struct AcceptedWork {
  bool any = false;
  std::set<std::string> keys = {};  // that were set for one side alone
};

struct ComparisonSide {
  std::string label;
  std::vector<NamedResults> runs;
  std::vector<Finding> findings = {};  // against the side as a whole
  const LogRules* log = nullptr;       // if its runs are logs

  [[nodiscard]] bool is_log() const { return log != nullptr; }
};

struct ComparedRow : Change {
  std::optional<CaseInfo> a;
  std::optional<CaseInfo> b;
  std::vector<Contrast> contrasts;

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a row has at least one side
  [[nodiscard]] const CaseInfo& info() const { return a ? *a : *b; }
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
  std::vector<FleetNode> only_in_a;  // of two fleets
  std::vector<FleetNode> only_in_b;
  std::vector<Omission> skipped;
  std::vector<Finding> findings;  // what fails it, beside its rows
  bool interrupted = false;
  Subject subject;

  [[nodiscard]] bool simulated() const { return a_machine.simulated || b_machine.simulated; }
};

/// `interleaved` says that the sides' rounds were run side by side.
Comparison compare(const ComparisonSide& a, const ComparisonSide& b, double threshold, bool interleaved,
                   const AcceptedWork& accepted = {});

/// Makes the findings of a run of side B the comparison's. Those of A say nothing against B.
void add_missed_expectations(const std::string& name, const Results& run, Comparison& comparison);

/// The findings of saved results about their bounds or their nodes, and not about a baseline or an early end.
std::vector<Finding> own_findings(const Results& results);

/// Adds to each case how it stands against the baseline, which is side A, and adds a finding for each regression and
/// for each case that should have been compared.
void record_baseline(const Comparison& comparison, Results& results);

}  // namespace xferlab::analysis
