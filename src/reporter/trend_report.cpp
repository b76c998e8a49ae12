#include "reporter/trend_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reporter/comparison_report.hpp"
#include "reporter/csv.hpp"
#include "reporter/groups.hpp"
#include "reporter/json.hpp"
#include "reporter/rows.hpp"
#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

Value started_value(const analysis::TrendRun& run) {
  return run.started ? Value(format_moment(*run.started)) : Value();
}

std::vector<Field> trend_fields(const analysis::TrendRow& row, const analysis::Trend& trend) {
  std::vector<Field> fields = change_fields(row.info, row, trend.machine.simulated);
  if (const std::string& host = trend.runs[row.first_run].host; !host.empty()) fields.push_back({"hostname", host});
  fields.insert(fields.end(), {{"since", row.since ? Value(trend.runs[*row.since].name) : Value()},
                               {"since_started", row.since ? started_value(trend.runs[*row.since]) : Value()},
                               {"before_time_us", or_empty(row.before_us)},
                               {"after_time_us", or_empty(row.after_us)},
                               {"changed", row.changed},
                               {"reason", row.reason}});
  return fields;
}

std::string trend_json(const analysis::Trend& trend) {
  parser::Json document = outcome_json(analysis::outcome_of(trend));
  document.update({{"machine", parser::machine_json(trend.machine)},
                   {"simulated", trend.machine.simulated},
                   {"threshold", trend.threshold},
                   {"runs", parser::Json::array()},
                   {"remarks", trend.remarks},
                   {"findings", parser::findings_json(trend.findings)},
                   {"cases", parser::Json::array()}});
  for (const auto& run : trend.runs) {
    std::vector<Field> fields{{"name", run.name}, {"started", started_value(run)}};
    if (!run.host.empty()) fields.push_back({"hostname", run.host});
    document["runs"].push_back(parser::fields_json(fields));
  }
  for (const auto& row : trend.rows) {
    parser::Json& object = document["cases"].emplace_back(parser::fields_json(trend_fields(row, trend)));
    for (const auto& time : row.times_us) object["times_us"].push_back(time ? parser::Json(*time) : parser::Json());
  }
  return json_text(document);
}

HistoryChart empty_chart(const std::string& title, const analysis::TrendRow& row, const analysis::Trend& trend) {
  HistoryChart chart{title, {}, {}, {}};
  for (const auto& run : std::span(trend.runs).subspan(row.first_run, row.times_us.size()))
    chart.runs.push_back(run.name);
  return chart;
}

/// Every case on one scale, so that one which leaves the others stands out.
HistoryChart overview(const std::vector<const analysis::TrendRow*>& rows, const analysis::Trend& trend) {
  HistoryChart chart = empty_chart("Each case's time over its time before", *rows.front(), trend);
  for (const analysis::TrendRow* row : rows) {
    if (!row->before_us) continue;
    HistoryLine& line =
        chart.lines.emplace_back(HistoryLine{short_label(row->info), row->times_us, row->since.has_value()});
    for (auto& value : line.values) {
      if (value) *value /= row->before_us.value_or(1);
    }
  }
  return chart;
}

Section section_of(std::string title, const std::vector<const analysis::TrendRow*>& rows,
                   const analysis::Trend& trend) {
  Section section{std::move(title), "", {}, {}};
  Grid grid = headed_grid({"case", ">before_us", ">now_us", ">ratio", "since", "verdict"});
  Footnotes footnotes(section.notes);
  for (const analysis::TrendRow* row : rows) {
    std::string verdict = verdict_cell(row->verdict);
    for (const auto& remark : {row->reason, row->changed.empty() ? "" : "changed then: " + row->changed}) {
      if (!remark.empty()) verdict += " " + footnotes.mark(remark);
    }
    add_row(grid, {short_label(row->info), figure_text(or_empty(row->before_us)), figure_text(or_empty(row->after_us)),
                   row->ratio ? fmt::format("{:.3f}", *row->ratio) : "-",
                   row->since ? trend.runs[*row->since].name : "-", verdict});
  }
  section.grids.push_back(std::move(grid));
  if (HistoryChart chart = overview(rows, trend); !chart.lines.empty()) section.figures.emplace_back(std::move(chart));
  constexpr std::size_t kMostCharts = 24;
  for (const analysis::TrendRow* row : rows) {
    if (!row->since || section.figures.size() > kMostCharts) continue;
    HistoryChart chart =
        empty_chart(fmt::format("{}: {} (µs)", short_label(row->info), name_of(row->verdict)), *row, trend);
    chart.lines = {{"", row->times_us, true}};
    chart.since = row->since.value_or(0) - row->first_run;
    section.figures.emplace_back(std::move(chart));
  }
  return section;
}

/// Only the hosts on which something is not the same, since a fleet has too many rows to read.
void add_hosts(const analysis::Trend& trend, Page& page) {
  const auto hosts = group_by(trend.rows, &analysis::TrendRow::first_run);
  std::size_t steady = 0;
  for (const auto& rows : hosts) {
    if (std::ranges::all_of(rows, [](const analysis::TrendRow* row) { return row->verdict == Verdict::same; })) {
      ++steady;
    } else {
      page.sections.push_back(section_of(trend.runs[rows.front()->first_run].host, rows, trend));
    }
  }
  page.footer.push_back(fmt::format("{} of {}, each judged by itself. The threshold is {:g}%.",
                                    counted(trend.runs.size(), "run"), counted(trend.machine.nodes.size(), "host"),
                                    trend.threshold * 100));
  if (steady != 0)
    page.footer.push_back(
        fmt::format("On {} every case is the same; CSV and JSON have the rows.", counted(steady, "host")));
}

void add_tests(const analysis::Trend& trend, Page& page) {
  for (const auto& rows : group_by(trend.rows, [](const analysis::TrendRow& row) { return row.info.test; }))
    page.sections.push_back(section_of(rows.front()->info.test, rows, trend));
  page.footer.push_back(fmt::format("{}, from {} to {}. The threshold is {:g}%.", counted(trend.runs.size(), "run"),
                                    trend.runs.front().name, trend.runs.back().name, trend.threshold * 100));
}

Page trend_page(const analysis::Trend& trend, Format format) {
  Page page = machine_page(trend.machine);
  page.outcome = analysis::outcome_of(trend);
  page.footer = trend.remarks;
  if (trend.runs.front().host.empty()) {
    add_tests(trend, page);
  } else {
    add_hosts(trend, page);
  }
  add_findings(trend.findings, format, page);
  return page;
}

}  // namespace

std::string format_trend(const analysis::Trend& trend, Format format) {
  if (is_scorecard(format)) return draw_scorecard(trend_scorecard(trend), format);
  if (format == Format::json) return trend_json(trend);
  if (format != Format::csv) return draw_page(trend_page(trend, format), format);
  std::vector<std::vector<Field>> records;
  records.reserve(trend.rows.size());
  for (const auto& row : trend.rows) records.push_back(trend_fields(row, trend));
  return csv_table(records);
}

}  // namespace xferlab::reporter
