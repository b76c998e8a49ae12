#pragma once

#include "api/jobs/job.hpp"
#include "cli/commands.hpp"
#include "machine/machine.hpp"

namespace xferlab::cli {

/// The machine that the options name. Under a launcher `local` is the whole cluster, except with --fleet.
std::shared_ptr<machine::Machine> open_named_machine(const Options& options, std::size_t process = 0);
/// Tells standard error what is doubtful in its machine file or its dump.
void warn_of_machine(const Topology& topology);

/// Plans what the options name, on the machine that they name unless one is given.
jobs::Job prepare_job(const Options& options, std::shared_ptr<machine::Machine> machine = nullptr,
                      const planner::CaseHook& on_planned = {});
/// The same, for a command that will run it.
jobs::Job prepare_run(const Options& options, std::shared_ptr<machine::Machine> machine = nullptr);

/// Why the job of several processes has ended, if it is one and has.
std::optional<executor::JobFailure> job_failure(const Options& options);
/// Whether a signal to any process, or the failure of one, has cut measuring short. Every process asks after it.
bool ends_early(const Options& options);

/// Tells standard error what did not run, which a CSV on standard output would otherwise keep to itself.
void warn_of_omissions(const std::vector<Omission>& omissions);
/// A page on standard output lists them itself.
void warn_unless_shown(const std::vector<Omission>& omissions, const Options& options);
void warn_of_failure(const CaseInfo& info);
/// Says why cases fail the command: each distinct reason once, and only the first few.
analysis::ExitCode conclude(std::span<const CaseInfo* const> cases);

}  // namespace xferlab::cli
