#include "cli/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "machine/open_machine.hpp"
#include "parser/description_reader.hpp"
#include "planner/planner.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab {
namespace {

std::vector<Machine*>& stuck_machines() {
  static std::vector<Machine*> machines;
  return machines;
}

void close_machine(Machine* machine) {
  if (machine->stuck()) {
    stuck_machines().push_back(machine);
  } else {
    std::default_delete<Machine>()(machine);
  }
}

std::vector<SourceText> sources_of(const Job& job) {
  std::vector<SourceText> sources = job.description.sources;
  const auto add = [&sources](const std::shared_ptr<const SourceText>& file) {
    if (file && std::ranges::find(sources, file->name, &SourceText::name) == sources.end()) sources.push_back(*file);
  };
  for (const auto& planned : job.planned.cases) {
    add(planned.settings.engine_map.file);
    if (planned.settings.matrix) add(planned.settings.matrix->file);
  }
  add(job.machine->topology().file);
  return sources;
}

}  // namespace

bool a_machine_is_stuck() { return !stuck_machines().empty(); }

Job prepare_job(const Options& options, std::shared_ptr<Machine> machine) {
  if (options.what.empty() == options.line.empty()) throw InputError("give a file or a preset, or else --line");
  Job job{{}, options.overrides, std::move(machine), {}};
  if (!job.machine) job.machine.reset(open_machine(options.machine).release(), close_machine);
  const Topology& topology = job.machine->topology();
  job.description = options.line.empty() ? load_description(options.what, topology)
                                         : read_description(make_source("--line", options.line), topology);
  for (const auto& warning : job.description.warnings) print_error(printable(warning));
  apply_overrides(job.description, options.overrides);
  keep_only(job.description, options.only);
  job.planned = plan_run(job.description, topology);
  for (const auto& source : sources_of(job)) require_not_output(source.name, options);
  return job;
}

Results start_results(const Job& job) {
  const Topology& topology = job.machine->topology();
  if (topology.plan_only)
    throw RunError(fmt::format("{} is a saved topology: 'plan' works on it, but nothing can run there", topology.name));
  Results results;
  results.program_version = XFERLAB_VERSION;
  results.machine = record_machine(topology);
  results.sources = sources_of(job);
  results.overrides = job.overrides;
  results.skipped = job.planned.skipped;
  results.remarks = job.description.remarks;
  return results;
}

Results run_job(const Job& job, bool traced) {
  Results results = start_results(job);
  const StopFlag& stop = catch_interrupts();
  warn_of_omissions(results.skipped);
  const ProgressBar bar;
  Runner runner(*job.machine, stop, bar.observer());
  if (traced) runner.record_traces();
  results.cases = runner.run(job.planned.cases);
  results.interrupted = stop;
  return results;
}

void warn_of_omissions(const std::vector<Omission>& omissions) {
  for (const auto& omission : omissions) print_error(printable(fmt::format("{}: {}", omission.test, omission.reason)));
}

void warn_of_failure(const CaseInfo& info) {
  print_error(printable(fmt::format("{}: {}: {}", info.id, name_of(info.status), info.reason)));
}

}  // namespace xferlab
