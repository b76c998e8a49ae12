#pragma once

#include <functional>

#include "machine/machine.hpp"
#include "measure/case_run.hpp"
#include "measure/tuner.hpp"

namespace xferlab::measure {

/// One choice of `tune` at one size, with a case for each job that it can run, and its timings so far.
class Entrant {
 public:
  using Cases = std::vector<planner::PlannedCase>;

  /// `replan` gives `cases` again. Large plans are not kept, since those of all choices may not fit in memory together.
  Entrant(Amendment choice, Cases cases, std::function<Cases()> replan, machine::Machine& machine,
          const StopFlag& stop);
  Entrant(const Entrant&) = delete;  // its runs point into its cases
  Entrant& operator=(const Entrant&) = delete;
  ~Entrant() = default;

  /// Scores it afresh by one checked round, which has fewer runs the longer that they are expected to take.
  void run_trial(double expected_us);
  /// Scores it by rounds as the description has them, of which this adds one.
  void add_round();

  [[nodiscard]] const Amendment& choice() const { return score_.choice; }
  [[nodiscard]] const std::string& label() const { return score_.label; }
  [[nodiscard]] const std::string& engine() const { return planned_.engine; }
  /// Of its first case, as the plan has it.
  [[nodiscard]] const CaseInfo& planned() const { return planned_; }
  [[nodiscard]] std::size_t queues() const { return queues_; }
  [[nodiscard]] planner::PlannedCase first_case() const { return cases_.empty() ? replan_().front() : cases_.front(); }
  [[nodiscard]] bool is_large() const { return is_large_; }
  /// The time that its schedules' busiest parts need; 0 if that is not known.
  [[nodiscard]] double bound_us() const { return bound_us_; }

  [[nodiscard]] bool has_run() const { return !results_.empty(); }
  /// Whether it has run, and delivered the data of all its cases.
  [[nodiscard]] bool is_valid() const;
  /// Only a valid one has figures.
  [[nodiscard]] const Score& score() const { return score_; }
  [[nodiscard]] double cost() const { return score_.cost_us(); }
  /// By what share its slowest round is behind its fastest, in the steadiest case.
  [[nodiscard]] double spread() const;
  /// Those that its score comes from.
  [[nodiscard]] const std::vector<CaseResult>& results() const { return results_; }
  /// Trials do not count.
  [[nodiscard]] std::size_t rounds() const { return rounds_; }
  [[nodiscard]] bool is_finished() const;
  [[nodiscard]] const Effort& effort() const { return effort_; }

 private:
  void run_each(std::vector<CaseRun>& runs);
  void update_score(const std::vector<CaseRun>& runs);

  machine::Machine* machine_;
  const StopFlag* stop_;
  Cases cases_;  // of a large one, only in the final
  std::function<Cases()> replan_;
  CaseInfo planned_;
  std::size_t queues_;
  bool is_large_ = false;
  double bound_us_ = 1;
  std::vector<CaseRun> runs_;
  std::size_t rounds_ = 0;
  std::vector<CaseResult> results_;
  Score score_;
  Effort effort_;
};

}  // namespace xferlab::measure
