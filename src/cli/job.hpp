#pragma once

#include <memory>

#include "cli/commands.hpp"
#include "engine/machine.hpp"
#include "model/description.hpp"

namespace xferlab {

/// A stuck machine is not torn down, because its driver would never return. Nor may the program then run the driver's
/// exit handlers.
bool a_machine_is_stuck();

/// A description, and the machine that it is for.
struct Job {
  Description description;
  std::vector<std::string> overrides;
  std::shared_ptr<Machine> machine;
  PlannedRun planned;
};

/// Opens the machine that the options name, unless one is given.
Job prepare_job(const Options& options, std::shared_ptr<Machine> machine = nullptr);

/// Results with no cases yet. Throws RunError if nothing can run on the job's machine.
Results start_results(const Job& job);
/// Runs with a progress bar until the end or an interrupt.
Results run_job(const Job& job, bool traced);

/// Tells standard error what did not run, which a CSV on standard output would otherwise keep to itself.
void warn_of_omissions(const std::vector<Omission>& omissions);
void warn_of_failure(const CaseInfo& info);

}  // namespace xferlab
