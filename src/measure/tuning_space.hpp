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

  /// Every executor on every engine, with and without prelaunch, for each of the listed methods; the simplest first,
  /// and the given one last.
  [[nodiscard]] std::vector<Amendment> base_choices(const Topology& topology) const;
  [[nodiscard]] std::optional<Amendment> given_choice() const;
  /// Those of the base choices that a call of the library could take. None unless the job is a plain copy.
  [[nodiscard]] std::vector<Amendment> library_choices(const Topology& topology) const;

  // These keep the engine of `base`, and `planned` is a case that was planned with it.

  /// `base` with each algorithm, unless the test has chosen one.
  [[nodiscard]] std::vector<Amendment> algorithms(const Amendment& base) const;
  /// `base` with each executor, its own too, and with the queues that the executor makes by itself.
  [[nodiscard]] std::vector<Amendment> other_executors(const Amendment& base, const Topology& topology) const;
  /// `base` with its copies dealt out to more queues.
  [[nodiscard]] std::vector<Amendment> splits(const Amendment& base, const planner::PlannedCase& planned) const;
  /// `base` with any other one key set, changed or left out, for each value that could matter.
  [[nodiscard]] std::vector<Amendment> neighbours(const Amendment& base, const planner::PlannedCase& planned,
                                                  const Topology& topology) const;

  /// Each job done in that way, with the choice's label as its variant.
  [[nodiscard]] std::vector<planner::SweepPoint> points(const Amendment& choice) const;

 private:
  [[nodiscard]] const Assignment* pinned(const Key& key) const;
  [[nodiscard]] std::vector<Amendment> with_base_values(const Amendment& base, const Key& key,
                                                        const Topology& topology) const;
  [[nodiscard]] std::vector<Amendment> with_each(const Amendment& base, const Settings& planned,
                                                 const std::vector<Method>& methods) const;
  void add_knob(const Key& key, Amendment& choice) const;
  void drop_knob(const Key& key, Amendment& choice) const;
  [[nodiscard]] bool has_one_way() const { return jobs_.front().settings.pattern == Pattern::latency; }

  const Test* test_;
  const planner::PlannedCase* given_;
  std::vector<planner::SweepPoint> jobs_;
  std::vector<Amendment> listed_;      // the combinations of the test's lists of methods
  std::vector<const Key*> base_keys_;  // which every choice sets; any others are its knobs
};

/// Whether a case with these settings would do the same job, in the same circumstances, with the key at its default.
bool leaves_the_job(const Key& key, const Settings& settings);

/// "executor=b2b engine=E prelaunch=true"
std::string choice_label(const Amendment& choice);

}  // namespace xferlab::measure
