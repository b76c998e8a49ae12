#include "reporter/comparison_report.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/pairing.hpp"
#include "reporter/csv.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"
#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

std::string differences_of(const analysis::ComparedRow& row) {
  return row.a && row.b ? analysis::method_differences(*row.a, *row.b) : "";
}

std::vector<Field> compared_fields(const analysis::ComparedRow& row, bool simulated) {
  std::vector<Field> fields = change_fields(row.info(), row, simulated);
  const auto status = [](const std::optional<CaseInfo>& info) { return info ? name_of(info->status) : "absent"; };
  fields.insert(fields.end(), {{"a_time_us", or_empty(row.before_us)},
                               {"b_time_us", or_empty(row.after_us)},
                               {"a_count", row.before_count},
                               {"b_count", row.after_count},
                               {"a_status", status(row.a)},
                               {"b_status", status(row.b)},
                               {"b_case_id", row.b ? row.b->id : ""},
                               {"differs", differences_of(row)},
                               {"reason", row.reason},
                               {"own_ci_low", row.own_interval ? Value(row.own_interval->low) : Value()},
                               {"own_ci_high", row.own_interval ? Value(row.own_interval->high) : Value()}});
  return fields;
}

std::string comparison_json(const analysis::Comparison& comparison) {
  parser::Json document = outcome_json(analysis::outcome_of(comparison));
  document.update({{"a", {{"label", comparison.a_label}, {"machine", parser::machine_json(comparison.a_machine)}}},
                   {"b", {{"label", comparison.b_label}, {"machine", parser::machine_json(comparison.b_machine)}}},
                   {"simulated", comparison.simulated()},
                   {"threshold", comparison.threshold},
                   {"confidence", 1 - analysis::kComparisonError},
                   {"method", comparison.method},
                   {"interrupted", comparison.interrupted},
                   {"differences", parser::Json::array()},
                   {"skipped", parser::omissions_json(comparison.skipped)},
                   {"findings", parser::findings_json(comparison.findings)},
                   {"cases", parser::Json::array()}});
  for (const auto& [name, a, b] : comparison.differences)
    document["differences"].push_back({{"name", name}, {"a", a}, {"b", b}});
  for (const auto& row : comparison.rows)
    document["cases"].push_back(parser::fields_json(compared_fields(row, comparison.simulated())));
  return json_text(document);
}

std::string interval_text(const std::optional<Interval>& interval) {
  return interval ? fmt::format("{:#.4g} to {:#.4g}", interval->low, interval->high) : "-";
}

Section test_section(const std::string& test, const analysis::Comparison& comparison) {
  Section section{test, "", {}, {}};
  Grid grid = headed_grid({"case", ">A_us", ">B_us", ">B/A", ">alone", ">together", ">n", "verdict"});
  RatioChart chart{"B's time over A's, with the interval that each verdict rests on", comparison.threshold, {}};
  Footnotes footnotes(section.notes);
  for (const auto& row : comparison.rows) {
    if (row.info().test != test) continue;
    std::string verdict = verdict_cell(row.verdict);
    for (const auto& remark : {row.reason, differences_of(row)}) {
      if (!remark.empty()) verdict += " " + footnotes.mark(remark);
    }
    const std::string label = short_label(row.info());
    const double ratio = row.ratio.value_or(1);
    const Interval interval =
        (row.verdict == Verdict::same ? row.own_interval : row.interval).value_or(Interval{ratio, ratio});
    add_row(grid, {label, figure_text(or_empty(row.before_us)), figure_text(or_empty(row.after_us)),
                   row.ratio ? fmt::format("{:.3f}", ratio) : "-", interval_text(row.own_interval),
                   interval_text(row.interval),
                   row.ratio ? std::to_string(std::min(row.before_count, row.after_count)) : "-", verdict});
    if (row.ratio) chart.marks.push_back({label, ratio, interval.low, interval.high, name_of(row.verdict)});
  }
  section.grids.push_back(std::move(grid));
  if (!chart.marks.empty()) section.figures.emplace_back(std::move(chart));
  return section;
}

Section environment_section(const analysis::Comparison& comparison) {
  Section section{"Environments", comparison.differences.empty() ? "no difference is recorded" : "", {}, {}};
  Grid grid = headed_grid({"differs", "A", "B"});
  for (const auto& [name, a, b] : comparison.differences) add_row(grid, {name, a, b});
  if (!comparison.differences.empty()) section.grids.push_back(std::move(grid));
  section.notes = {"A: " + machine_line(comparison.a_machine), "B: " + machine_line(comparison.b_machine)};
  return section;
}

Page comparison_page(const analysis::Comparison& comparison, Format format) {
  Page page;
  page.outcome = analysis::outcome_of(comparison);
  page.simulated = comparison.simulated();
  page.heading =
      fmt::format("{}A is {}; B is {}", page.simulated ? "SIMULATED. " : "", comparison.a_label, comparison.b_label);
  page.sections.push_back(environment_section(comparison));
  std::map<std::string_view, int> seen;
  for (const auto& row : comparison.rows) {
    if (seen[row.info().test]++ == 0) page.sections.push_back(test_section(row.info().test, comparison));
  }
  for (const auto& omission : comparison.skipped) page.footer.push_back(omission.text());
  add_findings(comparison.findings, format, page);
  page.footer.push_back(
      fmt::format("The threshold is {:g}%. Intervals are taken {}.", comparison.threshold * 100, comparison.method));
  page.footer.push_back(
      fmt::format("A row is the same if its {:g}% interval alone is within the threshold. All rows' intervals together "
                  "hold with {:g}% confidence.",
                  (1 - 2 * analysis::kEquivalenceError) * 100, (1 - analysis::kComparisonError) * 100));
  page.footer.push_back(analysis::verdict_tally(comparison) + (comparison.interrupted ? "; interrupted." : "."));
  return page;
}

}  // namespace

std::vector<Field> change_fields(const CaseInfo& info, const analysis::Change& change, bool simulated) {
  std::vector<Field> fields = identity_fields(info, simulated);
  std::erase_if(fields, [](const Field& field) { return field.name == "status" || field.name == "reason"; });
  std::ranges::move(verdict_fields(change.verdict, change.ratio, change.interval), std::back_inserter(fields));
  return fields;
}

std::string short_label(const CaseInfo& info) {
  const std::string label = info.id.starts_with(info.test + "/") ? info.id.substr(info.test.size() + 1) : info.id;
  const auto way = info.traits.way();
  return way && way->from != way->to ? fmt::format("{} -> {} {}", info.from, info.to, label) : label;
}

std::string verdict_cell(Verdict verdict) { return verdict == Verdict::worse ? "WORSE" : name_of(verdict); }

std::string format_comparison(const analysis::Comparison& comparison, Format format) {
  if (is_scorecard(format)) return draw_scorecard(comparison_scorecard(comparison), format);
  if (format == Format::json) return comparison_json(comparison);
  if (format != Format::csv) return draw_page(comparison_page(comparison, format), format);
  std::vector<std::vector<Field>> records;
  records.reserve(comparison.rows.size());
  for (const auto& row : comparison.rows) records.push_back(compared_fields(row, comparison.simulated()));
  return csv_table(records);
}

}  // namespace xferlab::reporter
