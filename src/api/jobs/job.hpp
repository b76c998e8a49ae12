#pragma once

// A job takes a description from its text to judged results: `plan_job`, and then `run_job`. The program and the
// library of include/xferlab both go this way. `supervise` runs one in fresh processes, a `Journal` keeps its rows
// meanwhile, and fleet.hpp runs one on each node.

#include <memory>

#include "machine/machine.hpp"
#include "measure/runner.hpp"
#include "model/description.hpp"
#include "parser/documents/source.hpp"
#include "planner/planner.hpp"

namespace xferlab::jobs {

/// A stuck machine is not torn down, because its driver would never return. Nor may the program then run the driver's
/// exit handlers.
std::shared_ptr<machine::Machine> keep_if_stuck(std::unique_ptr<machine::Machine> machine);
bool a_machine_is_stuck();

struct JobRequest {
  parser::Source source;
  std::vector<std::string> overrides;
  std::vector<std::string> only;
  /// By default the nodes of a cluster keep only their own parts of its plans.
  planner::CaseHook on_planned = {};
};

/// A description, planned for a machine.
struct Job {
  Description description;
  std::vector<std::string> overrides;
  std::shared_ptr<machine::Machine> machine;
  planner::PlannedRun planned;
  bool is_health_check = false;  // whichever of its tests were kept
};

/// In a cluster, every node calls this, and they check that they have planned the same.
Job plan_job(const JobRequest& request, std::shared_ptr<machine::Machine> machine);

/// What the nodes of a job must have in common, whatever their hardware.
std::vector<std::pair<std::string, std::string>> described_facts(const Job& job);

/// What the machine says of its state, and the links that its fabric lacks.
Checkup examine(machine::Machine& machine);

/// Results with no cases yet, started now. Throws RunError if nothing can run on the job's machine.
Results start_results(const Job& job);

struct RunOptions {
  bool traced = false;
  measure::ProgressObserver on_progress = {};
  measure::ResultObserver on_result = {};  // sees each pass over each case
  std::optional<Micros> duration = {};     // of a soak
  std::optional<measure::Pass> pass = {};  // if other processes run it too
  std::set<std::string> only = {};         // the ids of the cases to run; none for all
};

/// Runs until the end, an interrupt or the failure of a node, and judges the cases against their expectations.
Results run_job(const Job& job, const StopFlag& stop, const RunOptions& options = {});

}  // namespace xferlab::jobs
