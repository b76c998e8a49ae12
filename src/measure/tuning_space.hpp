#pragma once

#include "planner/cases/sweep.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::measure {

/// What `tune` may choose among for the points of one test and size.
class TuningSpace {
 public:
  /// The test's own settings are left alone, except that a list of methods is a choice among them.
  /// `given` is a case as the description had it, which is then a choice too.
  TuningSpace(const Test& test, std::vector<planner::SweepPoint> points, const planner::PlannedCase* given = nullptr);

  /// Every executor on every engine, with and without prelaunch, for each of the listed methods; the simplest first.
  [[nodiscard]] std::vector<Amendment> base_choices(const Topology& topology) const;
  /// `base` with each other algorithm, unless the test has chosen one.
  [[nodiscard]] std::vector<Amendment> algorithms(const Amendment& base) const;
  /// `base` with one more key set, for each value that could matter to a case that was planned with it.
  [[nodiscard]] std::vector<Amendment> refinements(const Amendment& base, const planner::PlannedCase& planned,
                                                   const Topology& topology) const;
  /// Each job done in each way, with the choice's label as its variant.
  [[nodiscard]] std::vector<planner::SweepPoint> points(const std::vector<Amendment>& choices) const;

 private:
  [[nodiscard]] const Assignment* pinned(const Key& key) const;

  [[nodiscard]] Amendment given_choice(std::vector<const Key*> keys) const;
  [[nodiscard]] bool has_one_way() const { return jobs_.front().settings.pattern == Pattern::latency; }

  const Test* test_;
  const planner::PlannedCase* given_;
  std::vector<planner::SweepPoint> jobs_;
  std::vector<Amendment> listed_;  // the combinations of the test's lists of methods
};

/// Whether a case with these settings would do the same job, in the same circumstances, with the key at its default.
bool leaves_the_job(const Key& key, const Settings& settings);

/// "executor=b2b engine=E prelaunch=true"
std::string choice_label(const Amendment& choice);

}  // namespace xferlab::measure
