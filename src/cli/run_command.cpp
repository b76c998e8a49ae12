#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/acceptance.hpp"
#include "analysis/fleet.hpp"
#include "cli/interrupts.hpp"
#include "cli/kept_rows.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "cli/saved_results.hpp"
#include "job/fleet.hpp"
#include "parser/results_reader.hpp"
#include "parser/transferbench/config.hpp"
#include "reporter/comparison_report.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab {
namespace {

namespace fs = std::filesystem;

/// Writes results. TransferBench's variables for its layout apply to that format, and are recorded or warned of.
void write_results(Results results, const Outputs& outputs, const Options& options, bool from_transferbench) {
  const auto layout_flag = [&](const char* name, bool fallback) {
    const auto value = transferbench::variable(name);
    if (value && outputs.prints(Format::transferbench)) {
      results.remarks.push_back(fmt::format("{}={} was applied", name, value->text));
      return value->text != "0";
    }
    if (value && from_transferbench)
      print_error(fmt::format("warning: {} is set, and has no effect without --format transferbench", name));
    return fallback;
  };
  const bool csv = layout_flag("OUTPUT_TO_CSV", false);
  const ReportOptions report{options.verbose, layout_flag("SHOW_BORDERS", true)};
  outputs.write([&](Format format) {
    return format_results(results, csv && format == Format::transferbench ? Format::transferbench_csv : format, report);
  });
}

Results measure(const Job& job, const Options& options, KeptRows& kept) {
  const ProgressBar bar;
  const RunOptions run{!options.trace.empty(), bar.observer(), [&kept](const CaseResult& row) { kept.add(row); }};
  if (!options.fleet) return run_job(job, catch_interrupts(), run);
  const double threshold = options.threshold.empty() ? kDefaultOutlierThreshold : read_threshold(options.threshold);
  return run_fleet(job, options.team, catch_interrupts(), threshold, run);
}

}  // namespace

ExitCode run_command(const Options& options) {
  Outputs outputs(options, kResultsFormats);
  if (options.fleet && !options.trace.empty())
    throw InputError("--trace follows one machine, so it cannot go with --fleet");
  if (!options.trace.empty() && options.reports()) require_writable(options.trace);
  const double threshold = read_threshold(options.threshold);
  const auto baseline = options.baseline.empty() ? std::nullopt : read_saved(options.baseline, options);
  if (!options.baseline.empty() && !baseline)
    throw InputError(fmt::format("--baseline: {} is not a file of saved results", options.baseline.front()));
  Options planned = options;
  if (outputs.has(Format::transferbench) || outputs.has(Format::transferbench_csv))
    planned.overrides.emplace_back("per_transfer=true");
  const Job job = prepare_run(planned);

  Results header = start_results(job);
  if (options.fleet)
    header.remarks.emplace_back("These are rows of a fleet, not yet ranked; the machine described is node0");
  KeptRows kept(options, std::move(header));
  Results results = measure(job, options, kept);
  if (!options.reports()) return ExitCode::fine;
  if (options.fleet) warn_of_omissions(results.skipped);
  ExitCode code = exit_code_of(results);
  const auto failure = options.team != nullptr ? options.team->failure() : std::nullopt;
  if (failure) results.remarks.push_back(fmt::format("The job ended early: {}", failure->what()));
  if (baseline && !results.interrupted) {
    const Comparison comparison = compare(*baseline, {"this run", {results}}, threshold, false);
    record_baseline(comparison, results);
    print_error("against the baseline: " + verdict_tally(comparison));
    // This run's own wrong data are in `code`; the baseline's say nothing against this machine.
    const ExitCode verdict = exit_code_of(comparison);
    code = graver(code, verdict == ExitCode::wrong_data ? ExitCode::could_not_run : verdict);
  }
  if (results.interrupted && results.cases.empty()) outputs.spare_old_files();
  const auto write = [&] { write_results(results, outputs, options, job.description.from_transferbench); };
  code = graver(code, KeptRows::hand_over(std::array{&kept}, write));
  if (!options.trace.empty())
    code = graver(code, try_writing([&] { replace_file(options.trace, results_trace(results)); }));
  for (const auto& [culprit, reason] : results.findings) print_error(printable(fmt::format("{}: {}", culprit, reason)));
  if (!results.interrupted && !failure) conclude(infos_of(results.cases));
  if (results.interrupted && !failure)
    print_error(
        fmt::format("interrupted after {} of {}", results.cases.size(), counted(job.planned.cases.size(), "case")));
  return code;
}

ExitCode report_command(const Options& options) {
  const Outputs outputs(options, kResultsFormats);
  require_not_output(options.what, options);
  std::string path = options.what;
  if (std::error_code ignored; fs::exists(Journal::path_beside(path), ignored)) {
    print_error(printable(fmt::format("a run that has not finished left its rows in {}", Journal::path_beside(path))));
    if (!fs::exists(path, ignored)) path = Journal::path_beside(path);
  }
  write_results(read_results_file(path), outputs, options, false);
  return ExitCode::fine;
}

}  // namespace xferlab
