#include "api/jobs/job.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/acceptance.hpp"
#include "executor/share.hpp"
#include "interop/importers.hpp"
#include "machine/fabric/fabric.hpp"
#include "machine/inventory_checks.hpp"
#include "measure/confirmation.hpp"
#include "measure/coverage.hpp"
#include "measure/soak.hpp"
#include "parser/expectations.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"

namespace xferlab::jobs {
namespace {

std::vector<machine::Machine*>& stuck_machines() {
  static auto* const kMachines = new std::vector<machine::Machine*>;
  return *kMachines;
}

void close_machine(machine::Machine* machine) {
  if (machine->stuck()) {
    stuck_machines().push_back(machine);
  } else {
    std::default_delete<machine::Machine>()(machine);
  }
}

std::string digest(const std::string& text) { return std::to_string(std::hash<std::string>{}(text)); }

std::string settings_text(const CaseInfo& info) {
  std::string text = fmt::format("{} {} {} {}", info.id, name_of(info.status), info.prelaunch, info.multi_signal);
  for (const auto& field : info.settings.all()) text += ' ' + to_string(field.value);
  return text;
}

/// Whether it holds a node's parts both to their peers and to their hardware's rate, on whatever machine it runs.
bool checks_health(const Test& test) {
  std::vector<Expectation> floors = parser::named_expectations(test.body.settings);
  std::erase_if(floors, [](const Expectation& one) { return !one.is_floor || !one.where_known; });
  return test.requirements.nodes < 2 && std::ranges::count(floors, kOfPeersMetric, &Expectation::metric) != 0 &&
         std::ranges::any_of(floors, is_share_of_hardware, &Expectation::metric);
}

/// Every file that the job was made from.
std::vector<SourceText> sources_of(const Job& job) {
  std::vector<SourceText> sources = job.description.sources;
  const auto add = [&sources](const std::shared_ptr<const SourceText>& file) {
    if (file && std::ranges::find(sources, file->name, &SourceText::name) == sources.end()) sources.push_back(*file);
  };
  for (const auto& planned : job.planned.cases) std::ranges::for_each(planned.files, add);
  add(job.machine->topology().file);
  return sources;
}

}  // namespace

std::shared_ptr<machine::Machine> keep_if_stuck(std::unique_ptr<machine::Machine> machine) {
  return {machine.release(), close_machine};
}

bool a_machine_is_stuck() { return !stuck_machines().empty(); }

std::vector<std::pair<std::string, std::string>> described_facts(const Job& job) {
  std::vector<std::pair<std::string, std::string>> facts;
  facts.reserve(job.description.sources.size());
  for (const auto& source : job.description.sources)
    facts.emplace_back("the text of a description", digest(source.text));
  std::string tests;
  for (const auto& test : job.description.tests) tests += test.name + '\n';
  std::string remarks;
  for (const RunNote& remark : job.description.remarks) remarks += remark.text + '\n';
  facts.insert(facts.end(), {{"--set", fmt::format("{}", fmt::join(job.overrides, "\n"))},
                             {"--only", digest(tests)},
                             {"TransferBench's variables", remarks}});
  return facts;
}

Job plan_job(const JobRequest& request, std::shared_ptr<machine::Machine> machine) {
  Job job{interop::read_description(request.source, machine->topology()), request.overrides, std::move(machine), {}};
  job.is_health_check = std::ranges::any_of(job.description.tests, checks_health);
  interop::apply_overrides(job.description, request.overrides);
  parser::keep_only(job.description, request.only);
  executor::Team* team = job.machine->team();
  if (team != nullptr) team->agree(described_facts(job));

  std::string plans;
  job.planned = planner::plan_run(job.description, job.machine->topology(), [&](planner::PlannedCase& planned) {
    if (team != nullptr)
      plans =
          digest(fmt::format("{} {} {}", plans, settings_text(planned.info), executor::fingerprint(planned.program())));
    if (request.on_planned) {
      request.on_planned(planned);
    } else if (team != nullptr) {
      planner::keep_share(planned, team->node());
    }
  });
  if (team != nullptr) team->agree({{"the plan", plans}});
  return job;
}

Checkup examine(machine::Machine& machine) {
  Checkup checkup = machine.examine();
  const machine::Fabric fabric(machine.topology());
  const std::vector<Diagnosis> absent = fabric.absences();
  checkup.diagnoses.insert(checkup.diagnoses.begin(), absent.begin(), absent.end());
  machine::add_inventory(machine.topology(), checkup);
  if (fabric.knows_wiring()) checkup.checked.emplace_back("that GPUs have the xGMI links or NVLinks of their model");
  return checkup;
}

Results start_results(const Job& job) {
  const Topology& topology = job.machine->topology();
  if (topology.plan_only)
    throw RunError(
        fmt::format("{} is a saved topology of GPUs that have no model: 'plan' works on it, but nothing can run there",
                    topology.name));
  Results results;
  results.program_version = XFERLAB_VERSION;
  results.started = this_moment();
  results.machine = record_machine(topology);
  results.sources = sources_of(job);
  results.overrides = job.overrides;
  results.skipped = job.planned.skipped;
  results.findings = job.planned.unjudged;
  results.remarks = job.description.remarks;
  const auto is_judged = [](const planner::PlannedCase& one) { return !one.settings.expect.empty(); };
  const auto judges_hardware = [](const planner::PlannedCase& one) {
    return std::ranges::any_of(one.settings.expect, is_share_of_hardware, &Expectation::metric);
  };
  if (job.is_health_check && std::ranges::any_of(job.planned.cases, is_judged)) {
    results.not_judged = measure::unjudged_parts(job.planned.cases, topology);
    // No case can fail on a device that is gone.
    std::ranges::copy(machine::inventory_findings(topology), std::back_inserter(results.findings));
  } else if (std::ranges::none_of(job.planned.cases, judges_hardware)) {
    return results;
  }
  results.machine.diagnoses = examine(*job.machine).diagnoses;
  for (const auto& device : topology.left_out) results.remarks.push_back("Left out: " + device);
  return results;
}

Results run_job(const Job& job, const StopFlag& stop, const RunOptions& options) {
  Results results = start_results(job);
  measure::Runner runner(*job.machine, stop, options.on_progress);
  runner.record_traces(options.traced);
  runner.on_result(options.on_result);
  if (options.pass || options.duration) runner.make_pass(options.pass.value_or(measure::Pass{}));
  if (!options.only.empty())
    runner.run_only([&options](const planner::PlannedCase& one) { return options.only.contains(one.info.id); });
  const std::span<const planner::PlannedCase> cases = job.planned.cases;
  results.cases = options.duration ? measure::soak(runner, *job.machine, cases, *options.duration) : runner.run(cases);
  if (options.duration) measure::note_imprecision(results.cases);
  if (!options.pass) measure::confirm_misses(runner, *job.machine, cases, options.on_result, results);
  if (executor::Team* team = job.machine->team()) team->finish_measuring();
  results.interrupted = stop || results.cases.size() < (options.only.empty() ? cases.size() : options.only.size());
  analysis::check_expectations(results);
  return results;
}

}  // namespace xferlab::jobs
