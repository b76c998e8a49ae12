// The commands that read saved results and run nothing.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/fleet.hpp"
#include "api/jobs/fleet_files.hpp"
#include "api/jobs/journal.hpp"
#include "api/jobs/unread_files.hpp"
#include "cli/option_values.hpp"
#include "cli/preparation.hpp"
#include "cli/results_output.hpp"
#include "cli/saved_results.hpp"
#include "parser/documents/output_guard.hpp"
#include "parser/hosts_file.hpp"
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
        "report shows one file; to rank a file of each node, add --fleet, and for a history of runs use 'trend'");
  if (!options.threshold.empty()) throw InputError("--threshold is for --fleet");
  if (options.hosts || !options.max_age.empty()) throw InputError("--hosts and --max-age are for --fleet");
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

/// Whether the file is an earlier report of this command, which this one is to replace.
bool is_own_report(const std::string& path, const Options& options) {
  std::error_code ignored;
  if (std::ranges::none_of(options.outputs,
                           [&](const std::string& output) { return fs::equivalent(path, output, ignored); }))
    return false;
  if (const auto old = old_results(path)) return options.fleet && !old->fleet.empty();
  bool is_report = false;
  parser::inspect_outputs([&] { is_report = !jobs::may_hold_results(path); });
  return is_report;
}

std::vector<std::string> input_paths(const Options& options) {
  std::vector<std::string> paths =
      saved_paths(options.operands, Depth::all_folders, options.fleet ? Repeats::allowed : Repeats::refused);
  for (const auto& path : paths) {
    // Among a fleet's files, one that is named and not there is a node that has left none.
    if (std::error_code ignored;
        (paths.size() == 1 || !options.fleet) && !fs::exists(fs::symlink_status(readable_path(path), ignored)))
      throw InputError("there is no file or folder " + path);
  }
  if (paths.size() > 1)
    std::erase_if(paths, [&options](const std::string& path) { return is_own_report(path, options); });
  return paths;
}

Results read_nodes(const Options& options) {
  analysis::Roster roster{{}, {}, this_moment()};
  if (options.hosts) roster.hosts = parser::read_hosts_file(parser::read_source(*options.hosts));
  if (!options.max_age.empty()) roster.max_age = read_time("--max-age", options.max_age);
  const double threshold = read_threshold(options.threshold, analysis::kDefaultOutlierThreshold);
  return jobs::read_fleet(input_paths(options), threshold, roster);
}

/// A damaged file is a finding, and one of another kind is added to `foreign`.
analysis::ComparisonSide read_history(const Options& options, std::vector<std::string>& foreign) {
  analysis::ComparisonSide all;
  for (const auto& path : input_paths(options)) {
    try {
      analysis::ComparisonSide one = read_runs({path}, options);
      std::ranges::move(one.runs, std::back_inserter(all.runs));
      std::ranges::move(one.findings, std::back_inserter(all.findings));
      if (const auto failed = failed_rerun(path)) all.findings.push_back(*failed);
    } catch (const InputError& error) {
      if (const auto damage = jobs::damage_in(readable_path(path), error)) {
        all.findings.push_back({path, "it " + *damage, FindingKind::unjudged});
      } else {
        foreign.push_back(path);
      }
    }
  }
  return all;
}

/// On standard error, for the formats that have no place for them.
template <class Remarks>
void print_remarks(const Remarks& remarks, const Outputs& outputs) {
  using enum reporter::Format;
  if (outputs.prints(table) || outputs.prints(json) || outputs.prints(markdown) || outputs.prints(html)) return;
  for (const std::string& remark : remarks) print_error(printable(remark));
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
  if (options.fleet) print_remarks(results.remarks, outputs);
  print_findings(results.findings);
  if (!results.interrupted) conclude(analysis::infos_of(results.cases));
  return analysis::graver(written, analysis::outcome_of(results).code);
}

analysis::ExitCode trend_command(const Options& options) {
  const Outputs outputs(options, reporter::kVerdictFormats);
  const double threshold = read_threshold(options.threshold, analysis::kDefaultThreshold);
  std::vector<std::string> foreign;
  analysis::ComparisonSide all = read_history(options, foreign);
  const std::string passed_over = foreign.empty() ? "" : jobs::passed_over("not results", foreign);
  if (all.runs.size() < 2) {
    print_findings(all.findings);
    if (!foreign.empty()) print_error(printable(passed_over));
    throw InputError(fmt::format("a trend needs two runs or more, and there is {}",
                                 all.runs.empty() ? "none" : "only " + all.runs.front().name));
  }
  require_tests(options, {&all});
  const fs::path folder = fs::path(all.runs.back().name).parent_path();
  shorten_names(all.runs);
  analysis::Trend trend = analysis::find_trend(std::move(all.runs), threshold);
  trend.subject = analysis::subject_of(std::array{trend.subject}, fmt::format("{}\n{}", folder.string(), threshold));
  trend.findings.insert(trend.findings.end(), all.findings.begin(), all.findings.end());
  if (!foreign.empty()) trend.remarks.push_back(passed_over);
  if (options.strict) analysis::be_strict(trend);
  const analysis::ExitCode written = try_writing(
      [&] { outputs.write([&](reporter::Format format) { return reporter::format_trend(trend, format); }); });
  print_remarks(trend.remarks, outputs);
  const analysis::Outcome outcome = analysis::outcome_of(trend);
  if (outcome.code != analysis::ExitCode::fine || outcome.in_doubt) print_error(printable(outcome.summary));
  return analysis::graver(written, outcome.code);
}

}  // namespace xferlab::cli
