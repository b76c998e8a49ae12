#include "cli/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/output.hpp"
#include "machine/open_machine.hpp"
#include "parser/description_reader.hpp"
#include "planner/planner.hpp"

namespace xferlab {
namespace {

std::vector<Machine*>& stuck_machines() {
  static std::vector<Machine*> machines;
  return machines;
}

}  // namespace

void CloseMachine::operator()(Machine* machine) const {
  if (machine->stuck()) {
    stuck_machines().push_back(machine);
  } else {
    std::default_delete<Machine>()(machine);
  }
}

bool a_machine_is_stuck() { return !stuck_machines().empty(); }

Job prepare_job(const Options& options) {
  Job job;
  job.description = load_description(options.what);
  apply_overrides(job.description, options.overrides);
  keep_only(job.description, options.only);
  job.machine.reset(open_machine(options.machine).release());
  job.planned = plan_run(job.description, job.machine->topology());
  return job;
}

std::vector<SourceText> sources_of(const Job& job) {
  std::vector<SourceText> sources = job.description.sources;
  const auto add = [&sources](const std::shared_ptr<const SourceText>& file) {
    if (file && std::ranges::find(sources, file->name, &SourceText::name) == sources.end()) sources.push_back(*file);
  };
  for (const auto& planned : job.planned.cases) add(planned.settings.engine_map.file);
  add(job.machine->topology().file);
  return sources;
}

void warn_of_omissions(const std::vector<Omission>& omissions) {
  for (const auto& omission : omissions) print_error(printable(fmt::format("{}: {}", omission.test, omission.reason)));
}

void warn_of_failure(const CaseInfo& info) {
  print_error(printable(fmt::format("{}: {}: {}", info.id, name_of(info.status), info.reason)));
}

}  // namespace xferlab
