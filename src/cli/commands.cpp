#include "cli/commands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "analysis/acceptance.hpp"
#include "cli/interrupts.hpp"
#include "cli/job.hpp"
#include "cli/output.hpp"
#include "cli/saved_results.hpp"
#include "machine/open_machine.hpp"
#include "parser/description_reader.hpp"
#include "parser/keys.hpp"
#include "parser/presets.hpp"
#include "parser/transferbench/config.hpp"
#include "reporter/comparison_report.hpp"
#include "reporter/conversion.hpp"
#include "reporter/description_writer.hpp"
#include "reporter/plan_report.hpp"
#include "reporter/progress_bar.hpp"
#include "reporter/schema.hpp"
#include "reporter/topology_report.hpp"
#include "reporter/tuning_report.hpp"
#include "runner/runner.hpp"
#include "sdma/dump.hpp"

namespace xferlab {
namespace {

Outputs results_outputs(const Options& options) {
  return {options,
          {Format::table, Format::csv, Format::json, Format::markdown, Format::html, Format::dma_latte,
           Format::transferbench, Format::transferbench_csv}};
}

Outputs page_outputs(const Options& options) { return {options, {Format::table, Format::json, Format::markdown}}; }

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

/// Says on standard error why the exit code is not 0: each distinct reason once, and only the first few.
template <class Cases>
ExitCode conclude(const Cases& cases) {
  constexpr std::size_t kMostReasons = 5;
  const ExitCode code = exit_code_of_cases(cases);
  if (cases.empty()) print_error("error: nothing is left to run on this machine");
  std::set<std::string_view> tests_that_ran;
  for (const auto& item : cases) {
    if (item.info.status == Status::ok) tests_that_ran.insert(item.info.test);
  }
  std::set<std::string_view> reasons;
  for (const auto& item : cases) {
    const CaseInfo& info = item.info;
    const bool passes =
        info.status == Status::ok || (info.status == Status::unsupported && tests_that_ran.contains(info.test));
    if (!passes && reasons.size() < kMostReasons && reasons.insert(info.reason).second) warn_of_failure(info);
  }
  return code;
}

}  // namespace

ExitCode run_command(const Options& options) {
  const Outputs outputs = results_outputs(options);
  if (!options.trace.empty()) require_writable(options.trace);
  const double threshold = read_threshold(options.threshold);
  const auto baseline = options.baseline.empty() ? std::nullopt : read_saved(options.baseline, options);
  if (!options.baseline.empty() && !baseline)
    throw InputError(fmt::format("--baseline: {} is not a file of saved results", options.baseline.front()));
  Options planned = options;
  if (outputs.prints(Format::transferbench) || outputs.prints(Format::transferbench_csv))
    planned.overrides.emplace_back("per_transfer=true");
  const Job job = prepare_job(planned);

  Results results = run_job(job, !options.trace.empty());
  check_expectations(job.planned.cases, results);
  ExitCode code = results.findings.empty() ? ExitCode::fine : ExitCode::regression;
  if (baseline && !results.interrupted) {
    const Comparison comparison = compare(*baseline, {"this run", {results}}, threshold, false);
    record_baseline(comparison, results);
    print_error("against the baseline: " + verdict_tally(comparison));
    code = graver(code, exit_code_of(comparison));
  }
  write_results(results, outputs, options, job.description.from_transferbench);
  if (!options.trace.empty()) replace_file(options.trace, results_trace(results));
  for (const auto& [culprit, reason] : results.findings) print_error(printable(fmt::format("{}: {}", culprit, reason)));
  if (!results.interrupted) return graver(code, conclude(results.cases));
  print_error(
      fmt::format("interrupted after {} of {}", results.cases.size(), counted(job.planned.cases.size(), "case")));
  return ExitCode::interrupted;
}

ExitCode tune_command(const Options& options) {
  // A file in a description's format gets the tuned description, so that `run` accepts it.
  Options reports = options;
  const auto is_json = [](const std::string& path) { return lower_case(path).ends_with(".json"); };
  std::erase_if(reports.outputs, is_json);
  const Outputs outputs(reports,
                        {Format::table, Format::csv, Format::json, Format::markdown, Format::html, Format::yaml});
  std::ranges::for_each(options.outputs, require_writable);
  const Job job = prepare_job(options);
  warn_of_omissions(start_results(job).skipped);

  const Tuning tuning = tune(job.description, *job.machine, catch_interrupts(), ProgressBar().observer());
  for (const auto& path : options.outputs) {
    if (is_json(path)) replace_file(path, json_text(description_json(tuning.description)));
  }
  outputs.write([&](Format format) { return format_tuning(tuning, format); });
  if (tuning.interrupted) return ExitCode::interrupted;
  return tuning.tests.empty() || !tuning.failures.empty() ? conclude(tuning.failures) : ExitCode::fine;
}

ExitCode plan_command(const Options& options) {
  const Outputs outputs = page_outputs(options);
  const Job job = prepare_job(options);
  const Topology& topology = job.machine->topology();
  const PlanReport report{job.planned, topology, record_machine(topology), options.packets};
  outputs.write(
      [&](Format format) { return format == Format::json ? plan_json(report) : draw_page(plan_page(report), format); });
  return conclude(job.planned.cases);
}

ExitCode convert_command(const Options& options) {
  const Outputs outputs(options, {Format::yaml, Format::json});
  const Job job = prepare_job(options);
  warn_of_omissions(job.planned.skipped);
  bool any = false;
  for (const auto& planned : job.planned.cases) {
    if (planned.plan.transfers.empty()) warn_of_failure(planned.info);
    any = any || !planned.plan.transfers.empty();
  }
  if (!any) throw RunError("no case has transfers on this machine");
  outputs.write([&](Format format) {
    return format == Format::json ? converted_json(job.planned) : converted_yaml(job.planned);
  });
  return ExitCode::fine;
}

ExitCode report_command(const Options& options) {
  const Outputs outputs = results_outputs(options);
  require_not_output(options.what, options);
  write_results(read_results_file(options.what), outputs, options, false);
  return ExitCode::fine;
}

ExitCode topology_command(const Options& options) {
  const Outputs outputs = page_outputs(options);
  const auto machine = open_machine(options.machine);
  const Topology& topology = machine->topology();
  const MachineRecord record = record_machine(topology);
  outputs.write([&](Format format) {
    return format == Format::json ? topology_json(topology, record)
                                  : draw_page(topology_page(topology, record), format);
  });
  return ExitCode::fine;
}

ExitCode presets_command(const Options& options) {
  if (!options.what.empty()) {
    const auto preset = find_preset(options.what);
    if (!preset)
      throw InputError(
          fmt::format("there is no preset '{}'{}", options.what, suggestion(options.what, preset_names())));
    print_output(std::string(preset->text));
    return ExitCode::fine;
  }
  for (const auto& preset : all_presets()) {
    const std::string name(preset.name);
    const std::string_view alias = preset_alias(name);
    print_output(fmt::format("{:<17}{}\n", alias.empty() ? name : fmt::format("{} ({})", name, alias),
                             read_description(make_source(name, preset.text)).summary));
  }
  return ExitCode::fine;
}

ExitCode decode_command(const Options& options) {
  const auto dialect = keyword_value<Dialect>(options.dialect);
  if (!dialect) {
    throw InputError(fmt::format("--dialect: unknown dialect '{}'{}", options.dialect,
                                 suggestion(options.dialect, all_words<Dialect>())));
  }
  const sdma::Dump dump = sdma::decode_dump(read_source(options.what == "-" ? "/dev/stdin" : options.what), *dialect);
  std::string text;
  for (const auto& [word, packet] : dump.packets) text += fmt::format("{:>6}  {}\n", word, to_string(packet));
  print_output(text);
  if (dump.error) throw InputError(*dump.error);
  return ExitCode::fine;
}

ExitCode schema_command(const Options& /*options*/) {
  print_output(description_schema());
  return ExitCode::fine;
}

ExitCode keys_command(const Options& /*options*/) {
  print_output("Structure\n");
  for (const auto& key : structure_keys()) print_output(fmt::format("{:<15}{} ({})\n", key.name, key.help, key.where));
  print_output("\nSettings; a list sweeps one\n");
  for (const auto& key : all_keys()) {
    print_output(fmt::format("{:<15}{} (default: {})\n", key.name, key.help, key.default_value));
    if (!key.words.empty()) print_output(fmt::format("{:<17}{}\n", "", fmt::join(key.words, ", ")));
  }
  return ExitCode::fine;
}

}  // namespace xferlab
