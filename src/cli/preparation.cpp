#include "cli/preparation.hpp"

#include <fmt/format.h>

#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "executor/cluster/team.hpp"
#include "interop/importers.hpp"
#include "machine/cluster_machine.hpp"
#include "machine/open_machine.hpp"
#include "reporter/formats.hpp"

namespace xferlab::cli {
namespace {

bool spans_nodes(const Options& options) { return options.team != nullptr && !options.fleet; }

}  // namespace

std::shared_ptr<machine::Machine> open_named_machine(const Options& options, std::size_t process) {
  const executor::Team* team = options.team;
  auto machine =
      machine::open_machine(options.machine, team != nullptr ? machine::Instance{team->node(), process, team->size()}
                                                             : machine::Instance{0, process});
  if (spans_nodes(options) && folded(options.machine) == "local")
    machine = machine::join_machines(std::move(machine), *options.team);
  return jobs::keep_if_stuck(std::move(machine));
}

void warn_of_machine(const Topology& topology) {
  for (const auto& warning : topology.warnings) print_error(printable(warning));
}

jobs::Job prepare_job(const Options& options, std::shared_ptr<machine::Machine> machine,
                      const planner::CaseHook& on_planned) {
  if (options.what.empty() == options.line.empty())
    throw InputError(
        "give a file or a preset, or else --line; 'xferlab presets' lists the presets, such as all-gather");
  const parser::Source source =
      options.line.empty() ? interop::description_source(options.what) : parser::make_source("--line", options.line);
  jobs::Job job = jobs::plan_job({source, options.overrides, options.only, on_planned},
                                 machine ? std::move(machine) : open_named_machine(options));
  warn_of_machine(job.machine->topology());
  for (const auto& warning : job.description.warnings) print_error(printable(warning));
  return job;
}

jobs::Job prepare_run(const Options& options, std::shared_ptr<machine::Machine> machine) {
  if (spans_nodes(options) && folded(options.machine) != "local")
    throw InputError("--machine: nodes that are not real cannot reach one another; 'run --fleet' runs each by itself");
  // Before planning, or a node that a signal ended there would be taken for one that had died.
  if (options.team != nullptr) catch_interrupts();
  jobs::Job job = prepare_job(options, std::move(machine));
  const std::vector<Omission> skipped = jobs::start_results(job).skipped;
  if (!options.fleet) warn_unless_shown(skipped, options);
  return job;
}

std::optional<executor::JobFailure> job_failure(const Options& options) {
  return options.team != nullptr ? options.team->failure() : std::nullopt;
}

bool ends_early(const Options& options) {
  if (options.team != nullptr) options.team->finish_measuring();
  return stop_flag() || job_failure(options);
}

void warn_of_omissions(const std::vector<Omission>& omissions) {
  for (const auto& omission : omissions) print_error(printable(omission.text()));
}

void warn_unless_shown(const std::vector<Omission>& omissions, const Options& options) {
  const std::array pages{reporter::Format::table, reporter::Format::markdown, reporter::Format::transferbench};
  if (!options.format.empty() && !reporter::find_format(options.format, pages)) warn_of_omissions(omissions);
}

void warn_of_failure(const CaseInfo& info) {
  print_error(printable(fmt::format("{}: {}: {}", info.id, name_of(info.status), info.reason)));
}

analysis::ExitCode conclude(std::span<const CaseInfo* const> cases) {
  constexpr std::size_t kMostReasons = 5;
  if (cases.empty()) print_error("error: nothing is left to run on this machine");
  std::set<std::string_view> reasons;
  for (const CaseInfo* info : analysis::failures_among(cases)) {
    if (reasons.size() < kMostReasons && reasons.insert(info->reason).second) warn_of_failure(*info);
  }
  return analysis::exit_code_of(cases);
}

}  // namespace xferlab::cli
