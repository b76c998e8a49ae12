#include "reporter/tuning_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reporter/csv.hpp"
#include "reporter/description_writer.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

std::optional<double> lead_of(const measure::TunedSize& tuned) {
  return tuned.runner_up ? std::optional(tuned.runner_up->time_us / tuned.winner.time_us - 1) : std::nullopt;
}

std::vector<std::vector<Field>> winner_records(const measure::Tuning& tuning) {
  std::vector<std::vector<Field>> records;
  for (const auto& test : tuning.tests) {
    for (const auto& tuned : test.sizes) {
      const measure::Score& winner = tuned.winner;
      records.push_back({{"test", test.test},
                         {"variant", test.variant},
                         {"size_bytes", tuned.winner.info.size_bytes},
                         {"executor", winner.info.executor},
                         {"engine", winner.info.engine},
                         {"prelaunch", winner.info.prelaunch},
                         {"simulated", tuning.machine.simulated},
                         {"settings", winner.label},
                         {"time_us", winner.time_us},
                         {"gb_per_s", winner.gb_per_s},
                         {"runner_up", tuned.runner_up ? tuned.runner_up->label : ""},
                         {"lead", or_empty(lead_of(tuned))},
                         {"cases", winner.cases},
                         {"floor_us", tuned.floor ? Value(tuned.floor->us) : Value()},
                         {"of_floor", tuned.floor ? Value(tuned.floor->us / winner.time_us) : Value()}});
    }
  }
  return records;
}

LineChart field_chart(const measure::TunedTest& test) {
  LineChart chart{"The winner's time over each choice's", false, {}};
  for (const auto& tuned : test.sizes) {
    for (const auto& score : tuned.field) {
      auto series = std::ranges::find(chart.series, score.label, &Series::name);
      if (series == chart.series.end()) series = chart.series.insert(series, {score.label, {}});
      series->points.emplace_back(tuned.winner.info.size_bytes, tuned.winner.time_us / score.time_us);
    }
  }
  return chart;
}

Section test_section(const measure::TunedTest& test) {
  Section section{test.test + (test.variant.empty() ? "" : "/" + test.variant), "", {}, {}};
  Grid sizes = headed_grid({">size", "winner", ">time_us", ">GB/s", "runner-up", ">lead"});
  Grid ranges = headed_grid({">from", ">to", "use"});
  Footnotes footnotes(section.notes);
  for (const auto& tuned : test.sizes) {
    const measure::Score& winner = tuned.winner;
    const auto lead = lead_of(tuned);
    std::string label = winner.label;
    std::string runner_up = "-";
    if (const auto& second = tuned.runner_up) runner_up = second->label;
    for (const auto& note : winner.info.notes) label += " " + footnotes.mark(note.text);
    add_row(sizes, {format_size(tuned.winner.info.size_bytes), label, figure_text(winner.time_us),
                    figure_text(winner.gb_per_s), runner_up,
                    lead ? fmt::format("{}{:+.1f}%", *lead <= measure::kTieMargin ? "tie, " : "", *lead * 100) : "-"});
    if (ranges[0].cells.empty() || ranges[2].cells.back() != winner.label)
      add_row(ranges, {format_size(tuned.winner.info.size_bytes), "", winner.label});
    ranges[1].cells.back() = format_size(tuned.winner.info.size_bytes);
  }
  for (std::size_t i = 1; i < ranges[0].cells.size(); ++i) {
    section.notes.push_back(fmt::format("Crossover between {} and {}", ranges[1].cells[i - 1], ranges[0].cells[i]));
  }
  if (const auto& last = test.sizes.back(); last.floor) {
    section.notes.push_back(
        fmt::format("At {} no schedule on that engine can take less than {} us, which {} set at their measured rates; "
                    "the winner takes {:.0f}% more",
                    format_size(last.size), figure_text(last.floor->us), last.floor->cause,
                    100 * (last.winner.time_us / last.floor->us - 1)));
  }
  section.grids = {sizes, ranges};
  section.figures.emplace_back(field_chart(test));
  return section;
}

std::optional<analysis::Outcome> tuning_outcome(const measure::Tuning& tuning) {
  const auto failures = analysis::infos_of(tuning.failures);
  const auto broken =
      std::ranges::find_if(failures, [](const CaseInfo* one) { return one->status != Status::unsupported; });
  if (tuning.tests.empty() && !tuning.interrupted) {
    std::string text = "nothing was tuned, since no candidate ran and delivered its data";
    if (broken != failures.end()) text += fmt::format("; {}: {}", name_of((*broken)->status), (*broken)->reason);
    return analysis::Outcome{analysis::exit_code_of(failures), false, text};
  }
  if (tuning.findings.empty()) return std::nullopt;
  const std::string& culprit = tuning.findings.front().culprit;
  if (broken == failures.end())
    return analysis::Outcome{analysis::ExitCode::regression, false, "the winners miss their bounds: " + culprit};
  return analysis::Outcome{analysis::exit_code_of(failures), false,
                           fmt::format("candidates of {} failed, and the tuned description misses its bounds: {}",
                                       (*broken)->test, culprit)};
}

Page tuning_page(const measure::Tuning& tuning, Format format) {
  Page page = machine_page(tuning.machine);
  page.outcome = tuning_outcome(tuning);
  for (const auto& test : tuning.tests) page.sections.push_back(test_section(test));
  add_findings(tuning.findings, format, page);
  for (const auto& omission : tuning.skipped) page.footer.push_back(omission.text());
  for (const auto& failure : tuning.failures)
    page.footer.push_back(
        fmt::format("{}: {}: {}", failure.info.id, name_of(failure.info.status), failure.info.reason));
  if (tuning.interrupted) page.footer.emplace_back("Interrupted before the remaining sizes.");
  const auto has_prelaunch = [](const measure::TunedTest& test) {
    return std::ranges::any_of(test.sizes, [](const measure::TunedSize& tuned) { return tuned.winner.info.prelaunch; });
  };
  if (std::ranges::any_of(tuning.tests, has_prelaunch))
    page.footer.emplace_back("A prelaunched time leaves out the submission; --set prelaunch=false tunes without it.");
  if (!tuning.tests.empty()) page.footer.emplace_back("--output FILE.yaml writes the winners as a description.");
  return page;
}

}  // namespace

std::string format_tuning(const measure::Tuning& tuning, Format format) {
  if (format == Format::yaml && tuning.tests.empty()) return "# Nothing was tuned.\n";
  if (format == Format::yaml)
    return "# Tuned on: " + printable(machine_line(tuning.machine)) + '\n' +
           (tuning.interrupted ? "# Interrupted: sizes that no rule covers are not tuned.\n" : "") +
           yaml_text(description_json(tuning.description));
  if (format == Format::csv) return csv_table(winner_records(tuning));
  if (format != Format::json) return draw_page(tuning_page(tuning, format), format);
  parser::Json document{{"machine", parser::machine_json(tuning.machine)},
                        {"skipped", parser::omissions_json(tuning.skipped)},
                        {"interrupted", tuning.interrupted},
                        {"findings", parser::findings_json(tuning.findings)},
                        {"failures", parser::Json::array()},
                        {"cases", parser::Json::array()}};
  for (const auto& failure : tuning.failures)
    document["failures"].push_back(parser::fields_json(identity_fields(failure.info, tuning.machine.simulated)));
  for (const auto& record : winner_records(tuning)) document["cases"].push_back(parser::fields_json(record));
  return json_text(document);
}

}  // namespace xferlab::reporter
