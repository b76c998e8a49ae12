#include <algorithm>

#include "analysis/acceptance.hpp"
#include "cli/interrupts.hpp"
#include "cli/kept_rows.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "interop/profiles/advice_report.hpp"
#include "parser/profile_keys.hpp"
#include "planner/planned_case.hpp"
#include "reporter/progress_bar.hpp"
#include "reporter/tuning_report.hpp"

namespace xferlab::cli {
namespace {

/// A file in a description's format gets the tuned description, so that `run` accepts it.
Outputs report_outputs(Options options) {
  std::erase_if(options.outputs, is_json_name);
  return {options, reporter::kTuningFormats};
}

void write_tuning(const measure::Tuning& tuning, const Options& options, Outputs& reports) {
  // A table that covers every size is worth more than the start of a new one.
  const bool spares = tuning.interrupted || tuning.tests.empty();
  if (spares) reports.spare_old_files();
  if (tuning.tests.empty()) {
    reports.drop_files(reporter::Format::yaml);
    print_error("nothing was tuned, so no tuned description is written");
  }
  for (const auto& path : options.outputs) {
    if (is_json_name(path) && !(spares && spare_old_file(path)) && !tuning.tests.empty())
      jobs::replace_file(path, reporter::tuned_description_json(tuning));
  }
  reports.write([&](reporter::Format format) { return reporter::format_tuning(tuning, format); });
}

analysis::ExitCode conclude_tuning(const measure::Tuning& tuning) {
  std::vector<const CaseInfo*> cases = analysis::infos_of(tuning.failures);
  for (const auto& test : tuning.tests) {
    for (const auto& tuned : test.sizes) cases.push_back(&tuned.winner.info);
  }
  print_findings(tuning.findings);
  return analysis::graver(conclude(cases),
                          tuning.findings.empty() ? analysis::ExitCode::fine : analysis::ExitCode::regression);
}

/// Runs the winners once more, if there are expectations to hold them to.
std::vector<Finding> missed_expectations(const jobs::Job& job, const measure::Tuning& tuning) {
  const auto has_expectations = [](const planner::PlannedCase& one) { return !one.settings.expect.empty(); };
  Results results = jobs::start_results(job);
  if (std::ranges::any_of(job.planned.cases, has_expectations)) {
    const planner::PlannedRun winners = planner::plan_run(tuning.description, job.machine->topology());
    results.cases = measure::Runner(*job.machine, stop_flag()).run(winners.cases);
  }
  analysis::check_expectations(results);
  return results.findings;
}

/// A profile's collectives have already been chosen, and the tuned description stands without the profile.
Description without_profile_choice(Description description) {
  const auto chooses = [](const Assignment& one) { return parser::chooses_from_profile(one.key); };
  std::erase_if(description.overrides, chooses);
  for (Test& test : description.tests) std::erase_if(test.body.settings, chooses);
  return description;
}

/// A profile's copies are its program's to change, so there is advice in place of a tuned description.
analysis::ExitCode advise_on_profile(const jobs::Job& job, const Options& options) {
  Outputs outputs(options, interop::kAdviceFormats);
  KeptRows kept(options, jobs::start_results(job));
  interop::Advice advice =
      interop::advise(job.description, *job.machine, catch_interrupts(), reporter::ProgressBar().observer(),
                      [&kept](const CaseResult& row) { kept.add(row); });
  advice.interrupted = ends_early(options);
  if (advice.interrupted || std::ranges::count(advice.cases, Status::ok, &CaseInfo::status) == 0)
    outputs.spare_old_files();
  const analysis::ExitCode written = KeptRows::hand_over(std::array{&kept}, [&] {
    if (options.reports())
      outputs.write([&](reporter::Format format) { return interop::format_advice(advice, format); });
  });
  std::vector<const CaseInfo*> cases;
  cases.reserve(advice.cases.size());
  for (const CaseInfo& info : advice.cases) cases.push_back(&info);
  return analysis::graver(written, advice.interrupted ? analysis::ExitCode::interrupted : conclude(cases));
}

}  // namespace

analysis::ExitCode tune_command(const Options& options) {
  Outputs reports = report_outputs(options);
  for (const auto& path : options.outputs) {
    if (options.reports() && is_json_name(path)) jobs::reserve_output(path);
  }
  const jobs::Job job = prepare_run(options);
  if (!job.description.tests.empty() && job.description.tests.front().profile) return advise_on_profile(job, options);

  KeptRows kept(options, jobs::start_results(job));
  measure::Tuning tuning =
      measure::tune(without_profile_choice(job.description), *job.machine, catch_interrupts(),
                    reporter::ProgressBar().observer(), [&kept](const CaseResult& row) { kept.add(row); });
  if (!tuning.interrupted && !tuning.tests.empty()) tuning.findings = missed_expectations(job, tuning);
  tuning.interrupted = ends_early(options);
  const analysis::ExitCode written = KeptRows::hand_over(std::array{&kept}, [&] {
    if (options.reports()) write_tuning(tuning, options, reports);
  });
  return analysis::graver(written, tuning.interrupted ? analysis::ExitCode::interrupted : conclude_tuning(tuning));
}

}  // namespace xferlab::cli
