#include "reporter/comparison_report.hpp"

#include <fmt/format.h>

#include <map>

#include "analysis/pairing.hpp"
#include "reporter/csv.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

std::string differences_of(const ComparedRow& row) { return row.a && row.b ? method_differences(*row.a, *row.b) : ""; }

std::vector<Field> row_fields(const ComparedRow& row, bool simulated) {
  std::vector<Field> fields = identity_fields(row.info(), simulated);
  std::erase_if(fields, [](const Field& field) { return field.name == "status" || field.name == "reason"; });
  const auto status = [](const std::optional<CaseInfo>& info) { return info ? name_of(info->status) : "absent"; };
  std::ranges::move(verdict_fields(row), std::back_inserter(fields));
  fields.insert(fields.end(), {{"a_time_us", or_empty(row.a_us)},
                               {"b_time_us", or_empty(row.b_us)},
                               {"a_count", row.a_count},
                               {"b_count", row.b_count},
                               {"a_status", status(row.a)},
                               {"b_status", status(row.b)},
                               {"b_case_id", row.b ? row.b->id : ""},
                               {"differs", differences_of(row)},
                               {"reason", row.reason}});
  return fields;
}

std::string comparison_json(const Comparison& comparison) {
  Json document{{"a", {{"label", comparison.a_label}, {"machine", machine_json(comparison.a_machine)}}},
                {"b", {{"label", comparison.b_label}, {"machine", machine_json(comparison.b_machine)}}},
                {"simulated", comparison.simulated()},
                {"threshold", comparison.threshold},
                {"confidence", 1 - kComparisonError},
                {"method", comparison.method},
                {"interrupted", comparison.interrupted},
                {"differences", Json::array()},
                {"skipped", omissions_json(comparison.skipped)},
                {"cases", Json::array()}};
  for (const auto& [name, a, b] : comparison.differences)
    document["differences"].push_back({{"name", name}, {"a", a}, {"b", b}});
  for (const auto& row : comparison.rows)
    document["cases"].push_back(fields_json(row_fields(row, comparison.simulated())));
  return json_text(document);
}

/// The id without its test, and with the ends where it has only their ranks.
std::string short_label(const CaseInfo& info) {
  std::string label = info.id.starts_with(info.test + "/") ? info.id.substr(info.test.size() + 1) : info.id;
  const bool one_link = info.from != info.to && !names_several(info.from + info.to);
  return one_link ? fmt::format("{} -> {} {}", info.from, info.to, label) : label;
}

Section test_section(const std::string& test, const Comparison& comparison) {
  Section section{test, "", {}, {}};
  Grid grid = headed_grid({"case", ">A_us", ">B_us", ">B/A", ">interval", ">n", "verdict"});
  RatioChart chart{"B's time over A's", comparison.threshold, {}};
  Footnotes footnotes(section.notes);
  for (const auto& row : comparison.rows) {
    if (row.info().test != test) continue;
    std::string verdict = row.verdict == Verdict::worse ? "WORSE" : name_of(row.verdict);
    for (const auto& remark : {row.reason, differences_of(row)}) {
      if (!remark.empty()) verdict += " " + footnotes.mark(remark);
    }
    const std::string label = short_label(row.info());
    const double ratio = row.ratio.value_or(1);
    const Interval interval = row.interval.value_or(Interval{ratio, ratio});
    add_row(grid, {label, figure_text(or_empty(row.a_us)), figure_text(or_empty(row.b_us)),
                   row.ratio ? fmt::format("{:.3f}", ratio) : "-",
                   row.interval ? fmt::format("{:#.4g} to {:#.4g}", interval.low, interval.high) : "-",
                   row.ratio ? std::to_string(std::min(row.a_count, row.b_count)) : "-", verdict});
    if (row.ratio) chart.marks.push_back({label, ratio, interval.low, interval.high, name_of(row.verdict)});
  }
  section.grids.push_back(std::move(grid));
  if (!chart.marks.empty()) section.figures.emplace_back(std::move(chart));
  return section;
}

Section environment_section(const Comparison& comparison) {
  Section section{"Environments", comparison.differences.empty() ? "no difference is recorded" : "", {}, {}};
  Grid grid = headed_grid({"differs", "A", "B"});
  for (const auto& [name, a, b] : comparison.differences) add_row(grid, {name, a, b});
  if (!comparison.differences.empty()) section.grids.push_back(std::move(grid));
  section.notes = {"A: " + machine_line(comparison.a_machine), "B: " + machine_line(comparison.b_machine)};
  return section;
}

Page comparison_page(const Comparison& comparison) {
  Page page;
  page.simulated = comparison.simulated();
  page.heading =
      fmt::format("{}A is {}; B is {}", page.simulated ? "SIMULATED. " : "", comparison.a_label, comparison.b_label);
  page.sections.push_back(environment_section(comparison));
  std::map<std::string_view, int> seen;
  for (const auto& row : comparison.rows) {
    if (seen[row.info().test]++ == 0) page.sections.push_back(test_section(row.info().test, comparison));
  }
  for (const auto& omission : comparison.skipped) page.footer.push_back(omission.text());
  page.footer.push_back(
      fmt::format("The threshold is {:g}%. The intervals hold together with {:g}% confidence, and are taken {}.",
                  comparison.threshold * 100, (1 - kComparisonError) * 100, comparison.method));
  page.footer.push_back(verdict_tally(comparison) + (comparison.interrupted ? "; interrupted." : "."));
  return page;
}

}  // namespace

std::string verdict_tally(const Comparison& comparison) {
  std::map<Verdict, std::size_t> counts;
  for (const auto& row : comparison.rows) ++counts[row.verdict];
  std::string line = counted(comparison.rows.size(), "row");
  for (const auto& [verdict, count] : counts) line += fmt::format(", {} {}", count, name_of(verdict));
  return line;
}

std::string format_comparison(const Comparison& comparison, Format format) {
  if (format == Format::json) return comparison_json(comparison);
  if (format != Format::csv) return draw_page(comparison_page(comparison), format);
  std::vector<std::vector<Field>> records;
  records.reserve(comparison.rows.size());
  for (const auto& row : comparison.rows) records.push_back(row_fields(row, comparison.simulated()));
  return csv_table(records);
}

}  // namespace xferlab
