#pragma once

#include <memory>

#include "cli/commands.hpp"
#include "engine/machine.hpp"
#include "model/description.hpp"

namespace xferlab {

/// A stuck machine is not torn down, because its driver would never return.
struct CloseMachine {
  void operator()(Machine* machine) const;
};
using OpenMachine = std::unique_ptr<Machine, CloseMachine>;

/// Whether a machine was left stuck, so that the program must not run its drivers' exit handlers either.
bool a_machine_is_stuck();

/// A description, planned for a machine.
struct Job {
  Description description;
  OpenMachine machine;
  PlannedRun planned;
};

Job prepare_job(const Options& options);
/// Every file that the job was read from.
std::vector<SourceText> sources_of(const Job& job);

/// Tells standard error what did not run, which a CSV on standard output would otherwise keep to itself.
void warn_of_omissions(const std::vector<Omission>& omissions);
void warn_of_failure(const CaseInfo& info);

}  // namespace xferlab
