// The commands that read saved results and run nothing.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/fleet.hpp"
#include "api/jobs/fleet_files.hpp"
#include "api/jobs/journal.hpp"
#include "cli/option_values.hpp"
#include "cli/preparation.hpp"
#include "cli/results_output.hpp"
#include "cli/saved_results.hpp"
#include "parser/results_file.hpp"
#include "reporter/trend_report.hpp"

namespace xferlab::cli {
namespace {

namespace fs = std::filesystem;

Results read_one(const Options& options) {
  std::string path = options.operands.front();
  std::error_code ignored;
  if (options.operands.size() > 1 || fs::is_directory(path, ignored))
    throw InputError(
        "report shows one file; to rank a file of each node, add --fleet, and for one machine's runs use 'trend'");
  if (!options.threshold.empty()) throw InputError("--threshold is for --fleet");
  const auto unfinished = unfinished_run(path);
  const std::string file = readable_path(path);
  Results results = parser::ResultsReader().read_file(file);
  if (const auto failed = failed_rerun(path)) print_findings({*failed});
  if (unfinished && file == path) {
    results.findings.push_back(*unfinished);
  } else if (unfinished) {
    print_error(printable(unfinished->reason));
  }
  return results;
}

/// Whether the file is an earlier report of the fleet, which this one is to replace.
bool is_own_report(const std::string& path, const Options& options) {
  std::error_code ignored;
  if (std::ranges::none_of(options.outputs,
                           [&](const std::string& output) { return fs::equivalent(path, output, ignored); }))
    return false;
  const auto old = old_results(path);
  return old && !old->fleet.empty();
}

Results read_nodes(const Options& options) {
  std::vector<std::string> paths = saved_paths(options.operands, Depth::all_folders);
  if (std::error_code ignored; paths.size() == 1) {
    if (!fs::exists(paths.front(), ignored) && !jobs::Journal::left_beside(paths.front()))
      throw InputError("there is no file or folder " + paths.front());
  } else {
    std::erase_if(paths, [&options](const std::string& path) { return is_own_report(path, options); });
  }
  return jobs::read_fleet(paths, read_threshold(options.threshold, analysis::kDefaultOutlierThreshold));
}

/// Without their folders, if that tells them apart.
void shorten_names(std::vector<analysis::NamedResults>& runs) {
  std::set<fs::path> names;
  for (const auto& run : runs) names.insert(fs::path(run.name).filename());
  for (auto& run : runs) {
    if (names.size() == runs.size()) run.name = fs::path(run.name).filename();
  }
}

}  // namespace

analysis::ExitCode report_command(const Options& options) {
  Outputs outputs(options, reporter::kResultsFormats);
  Results results = options.fleet ? read_nodes(options) : read_one(options);
  if (options.strict) analysis::be_strict(results);
  const analysis::ExitCode written = try_writing([&] { write_results(results, outputs, options); });
  print_findings(results.findings);
  if (!results.interrupted) conclude(analysis::infos_of(results.cases));
  return analysis::graver(written, analysis::outcome_of(results).code);
}

analysis::ExitCode trend_command(const Options& options) {
  const Outputs outputs(options, reporter::kVerdictFormats);
  const double threshold = read_threshold(options.threshold, analysis::kDefaultThreshold);
  analysis::ComparisonSide all = read_runs(saved_paths(options.operands, Depth::all_folders), options);
  if (all.runs.size() < 2)
    throw InputError(fmt::format("a trend needs two runs or more, and there is only {}", all.label));
  require_tests(options, {&all});
  for (const auto& run : all.runs) {
    if (const auto failed = failed_rerun(run.name)) all.findings.push_back(*failed);
  }
  const fs::path folder = fs::path(all.runs.back().name).parent_path();
  shorten_names(all.runs);
  analysis::Trend trend = analysis::find_trend(std::move(all.runs), threshold);
  trend.subject = analysis::subject_of(std::array{trend.subject}, fmt::format("{}\n{}", folder.string(), threshold));
  trend.findings.insert(trend.findings.end(), all.findings.begin(), all.findings.end());
  if (options.strict) analysis::be_strict(trend);
  const analysis::ExitCode written = try_writing(
      [&] { outputs.write([&](reporter::Format format) { return reporter::format_trend(trend, format); }); });
  const analysis::Outcome outcome = analysis::outcome_of(trend);
  if (outcome.code != analysis::ExitCode::fine || outcome.in_doubt) print_error(printable(outcome.summary));
  return analysis::graver(written, outcome.code);
}

}  // namespace xferlab::cli
