#pragma once

#include <functional>
#include <span>

#include "executor/scheduler/session.hpp"
#include "machine/machine.hpp"
#include "measure/case_run.hpp"
#include "model/machine_record.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::measure {

struct Progress {
  std::size_t done = 0;
  std::size_t total = 0;
  std::string_view label;
};

using ProgressObserver = std::function<void(const Progress&)>;
using ResultObserver = std::function<void(const CaseResult&)>;

/// Runs cases on one machine.
class Runner {
 public:
  Runner(machine::Machine& machine, const StopFlag& stop, ProgressObserver observer = {})
      : machine_(&machine), stop_(&stop), observer_(std::move(observer)) {}

  void make_pass(Pass pass) { pass_ = pass; }
  /// Is asked of each case as its turn comes.
  void run_only(std::function<bool(const planner::PlannedCase&)> is_wanted) { is_wanted_ = std::move(is_wanted); }

  /// Adds an untimed, watched run to each case's first round.
  void record_traces(bool traced) { traced_ = traced; }

  /// Is shown each result as soon as it is final.
  void on_result(ResultObserver observer) { on_result_ = std::move(observer); }

  /// Rivals take their rounds in turn, in alternating order, so that drift does not favour one. After an interrupt, or
  /// the failure of a node, only the cases that had finished are returned.
  std::vector<CaseResult> run(std::span<const planner::PlannedCase> cases);

 private:
  [[nodiscard]] bool stopped() const { return *stop_ || executor::job_has_failed(*machine_); }
  void run_rivals(std::span<const planner::PlannedCase> rivals, std::vector<CaseResult>& results);

  machine::Machine* machine_;
  const StopFlag* stop_;
  ProgressObserver observer_;
  ResultObserver on_result_;
  std::function<bool(const planner::PlannedCase&)> is_wanted_;
  std::optional<Pass> pass_;
  Progress progress_;
  bool traced_ = false;
};

}  // namespace xferlab::measure
