#include "reporter/comparison_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/answer.hpp"
#include "reporter/csv.hpp"
#include "reporter/groups.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"
#include "reporter/scorecard.hpp"

namespace xferlab::reporter {
namespace {

using analysis::ComparedRow;
using ComparedRows = std::vector<const ComparedRow*>;

/// A longer table leaves out its rows that are the same, unless it is asked for whole.
constexpr std::size_t kLongestWholeTable = 24;

std::vector<std::string> side_notes(const std::optional<CaseInfo>& side, bool with_details) {
  std::vector<std::string> texts;
  if (!side) return texts;
  for (const Note& note : side->notes) {
    if (with_details || !is_detail(note.kind)) texts.push_back(note.text);
  }
  return texts;
}

/// Those of both sides. One that only a side has names that side.
std::vector<std::string> notes_of_sides(const ComparedRow& row, bool verbose) {
  const std::vector<std::string> of_a = side_notes(row.a, verbose);
  const std::vector<std::string> of_b = side_notes(row.b, verbose);
  std::vector<std::string> texts;
  texts.reserve(of_a.size() + of_b.size());
  for (const std::string& text : of_a) texts.push_back(std::ranges::count(of_b, text) != 0 ? text : "in A, " + text);
  for (const std::string& text : of_b) {
    if (std::ranges::count(of_a, text) == 0) texts.push_back("in B, " + text);
  }
  return texts;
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
                               {"differs", analysis::contrasts_text(row.contrasts)},
                               {"reason", row.reason},
                               {"own_ci_low", row.own_interval ? Value(row.own_interval->low) : Value()},
                               {"own_ci_high", row.own_interval ? Value(row.own_interval->high) : Value()},
                               {"a_note", fmt::to_string(fmt::join(side_notes(row.a, true), "; "))},
                               {"b_note", fmt::to_string(fmt::join(side_notes(row.b, true), "; "))}});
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
  for (const auto& [key, nodes] :
       {std::pair("only_in_a", &comparison.only_in_a), {"only_in_b", &comparison.only_in_b}}) {
    for (const FleetNode& node : *nodes) document[key].push_back(node.hostname);
  }
  for (const auto& row : comparison.rows)
    document["cases"].push_back(parser::fields_json(compared_fields(row, comparison.simulated())));
  return json_text(document);
}

std::string interval_text(const std::optional<Interval>& interval) {
  return interval ? fmt::format("{:#.4g} to {:#.4g}", interval->low, interval->high) : "-";
}

/// The one that its verdict rests on.
Interval deciding_interval(const ComparedRow& row) {
  const double ratio = row.ratio.value_or(1);
  return (row.verdict == Verdict::same ? row.own_interval : row.interval).value_or(Interval{ratio, ratio});
}

/// Lists of hosts, a matrix or a map can run to pages. CSV and JSON have all of them.
std::string shortened(const std::string& text) {
  constexpr std::size_t kWidest = 48;
  if (text.size() <= kWidest) return text;
  const std::size_t cut = text.find_last_of(" +", kWidest);
  return cut == std::string::npos ? text : text.substr(0, cut) + " ...";
}

std::string brief_contrasts(std::vector<analysis::Contrast> contrasts) {
  for (auto& [name, a, b] : contrasts) {
    if (shortened(a) != shortened(b)) std::tie(a, b) = std::pair(shortened(a), shortened(b));
  }
  return analysis::contrasts_text(contrasts);
}

/// Where a judged row's contrasts might mislead about its work.
std::string work_remark(const ComparedRow& row) {
  if (!row.ratio || !row.a || !row.b || !row.a->effect || !row.b->effect) return {};
  if (!analysis::do_same_work(*row.a, *row.b)) return "A and B do different work, which is judged as was asked";
  return row.a->size_bytes == row.b->size_bytes ? "" : "the same bytes end in the same places, in other pieces";
}

/// The rows of one test, with all that they have in common said once.
class TestTable {
 public:
  TestTable(ComparedRows rows, bool verbose) : rows_(std::move(rows)), verbose_(verbose) {
    std::ranges::copy_if(rows_, std::back_inserter(paired_), [](const ComparedRow* row) { return row->a && row->b; });
    if (!paired_.empty()) common_ = paired_.front()->contrasts;
    for (const ComparedRow* row : paired_) {
      std::erase_if(common_,
                    [row](const analysis::Contrast& one) { return std::ranges::count(row->contrasts, one) == 0; });
    }
    common_notes_ = notes_of_sides(*rows_.front(), verbose_);
    for (const ComparedRow* row : rows_) {
      const std::vector<std::string> own = notes_of_sides(*row, verbose_);
      std::erase_if(common_notes_, [&own](const std::string& text) { return std::ranges::count(own, text) == 0; });
    }
  }

  [[nodiscard]] Section section(double threshold, Format format) const {
    Section section{title(), brief_contrasts(common_), {}, {}};
    ComparedRows shown = rows_;
    if (!verbose_ && format != Format::html && rows_.size() > kLongestWholeTable)
      std::erase_if(shown, [](const ComparedRow* row) { return row->verdict == Verdict::same; });
    for (const std::string& text : common_notes_) section.notes.push_back("Note: " + text);
    if (!shown.empty()) section.grids.push_back(grid(shown, section.notes));
    if (const std::size_t rest = rows_.size() - shown.size(); rest != 0) {
      section.notes.push_back(
          fmt::format("{} the same; --verbose lists all", rest == 1 ? "1 row is" : counted(rest, "row") + " are"));
      add_hidden_notes(section.notes);
    }
    if (auto chart = times_by_size()) section.figures.emplace_back(std::move(*chart));
    RatioChart chart{"B's time over A's, with the interval that each verdict rests on", threshold, {}};
    for (const ComparedRow* row : shown) {
      const auto [low, high] = deciding_interval(*row);
      if (row->ratio) chart.marks.push_back({label(*row), *row->ratio, low, high, row->verdict});
    }
    if (!chart.marks.empty()) section.figures.emplace_back(std::move(chart));
    return section;
  }

 private:
  [[nodiscard]] std::string title() const {
    const std::string& own = rows_.front()->info().test;
    std::set<std::string> others;
    for (const ComparedRow* row : paired_) others.insert(row->b ? row->b->test : own);
    return others.size() == 1 && *others.begin() != own ? own + " against " + *others.begin() : own;
  }

  /// Those that not all rows have.
  [[nodiscard]] std::vector<std::string> own_notes(const ComparedRow& row) const {
    std::vector<std::string> texts = notes_of_sides(row, verbose_);
    std::erase_if(texts, [this](const std::string& text) { return std::ranges::count(common_notes_, text) != 0; });
    return texts;
  }

  /// A row that is left out for being the same may still rest on an assumption.
  void add_hidden_notes(std::vector<std::string>& notes) const {
    std::map<std::string, std::size_t> uses;
    for (const ComparedRow* row : rows_) {
      if (row->verdict != Verdict::same) continue;
      for (const std::string& text : own_notes(*row)) ++uses[text];
    }
    for (const auto& [text, count] : uses) notes.push_back(fmt::format("Note on {} of those: {}", count, text));
  }

  /// B's, where A's case has several partners.
  [[nodiscard]] std::string label(const ComparedRow& row) const {
    const auto is_twin = [&row](const ComparedRow* other) {
      return other != &row && other->info().id == row.info().id;
    };
    const auto place = std::ranges::lower_bound(paired_, &row);
    const bool has_twin = row.a && row.b &&
                          ((place != paired_.begin() && is_twin(*std::prev(place))) ||
                           (std::next(place) != paired_.end() && is_twin(*std::next(place))));
    return short_label(has_twin && row.b ? *row.b : row.info());
  }

  [[nodiscard]] Grid grid(const ComparedRows& shown, std::vector<std::string>& notes) const {
    Grid grid = headed_grid({"case", ">A_us", ">B_us", ">B/A", ">interval", ">alone", ">together", ">n", "verdict"});
    Footnotes footnotes(notes);
    bool has_noise = false;
    for (const ComparedRow* row : shown) {
      std::vector<analysis::Contrast> own = row->contrasts;
      std::erase_if(own, [this](const analysis::Contrast& one) { return std::ranges::count(common_, one) != 0; });
      std::string verdict = verdict_cell(row->verdict);
      for (const auto& remark : {row->reason, work_remark(*row), brief_contrasts(own)}) {
        if (!remark.empty()) verdict += " " + footnotes.mark(remark);
      }
      for (const std::string& text : own_notes(*row)) verdict += " " + footnotes.mark(text);
      const Interval interval = deciding_interval(*row);
      has_noise = has_noise || std::log(interval.high / interval.low) > 1e-3;
      add_row(grid,
              {label(*row), figure_text(or_empty(row->before_us)), figure_text(or_empty(row->after_us)),
               row->ratio ? fmt::format("{:.3f}", *row->ratio) : "-", row->interval ? interval_text(interval) : "-",
               interval_text(row->own_interval), interval_text(row->interval),
               row->ratio ? std::to_string(std::min(row->before_count, row->after_count)) : "-", verdict});
    }
    constexpr std::ptrdiff_t kInterval = 4;
    constexpr std::ptrdiff_t kVerdict = 8;
    if (!verbose_) grid.erase(grid.begin() + kInterval + 1, grid.begin() + kVerdict);
    if (verbose_ || !has_noise) grid.erase(grid.begin() + kInterval);
    return grid;
  }

  /// If the test is one sweep of sizes.
  [[nodiscard]] std::optional<LineChart> times_by_size() const {
    std::array<std::map<Bytes, double>, 2> sides;
    for (const ComparedRow* row : rows_) {
      if (row->a && row->before_us && !sides[0].emplace(row->a->size_bytes, *row->before_us).second)
        return std::nullopt;
      if (row->b && row->after_us && !sides[1].emplace(row->b->size_bytes, *row->after_us).second) return std::nullopt;
    }
    if (sides[0].size() < 2 || sides[1].size() < 2) return std::nullopt;
    return LineChart{
        "Time (µs)", true, {{"A", {sides[0].begin(), sides[0].end()}}, {"B", {sides[1].begin(), sides[1].end()}}}};
  }

  ComparedRows rows_;
  ComparedRows paired_;  // in the order of the comparison's
  std::vector<analysis::Contrast> common_;
  std::vector<std::string> common_notes_;
  bool verbose_;
};

/// The hosts of two fleets that have changed or are in doubt, from the worst.
std::optional<Section> hosts_section(const analysis::Comparison& comparison, bool verbose) {
  if (std::ranges::none_of(comparison.rows, [](const ComparedRow& row) { return row.info().node.has_value(); }))
    return std::nullopt;
  const auto host_of = [](const ComparedRow& row) { return row.info().node.value_or(FleetNode{}).label(); };
  const auto gravity = [](const ComparedRow* row) {
    return std::tuple(analysis::exit_code_of(*row) != analysis::ExitCode::fine, row->verdict != Verdict::same,
                      row->ratio);
  };
  ComparedRows worst;
  for (const ComparedRows& rows : group_by(comparison.rows, host_of))
    worst.push_back(std::ranges::max(rows, {}, gravity));
  std::ranges::stable_sort(worst, std::greater(), gravity);
  const auto same = std::ranges::count(worst, Verdict::same, &ComparedRow::verdict);
  Section section{"Hosts", fmt::format("{} of {} the same in every row", same, worst.size()), {}, {}};
  Grid grid = headed_grid({"host", "verdict", ">B/A", "its worst row"});
  if (!verbose) std::erase_if(worst, [](const ComparedRow* row) { return row->verdict == Verdict::same; });
  if (!verbose && worst.size() > kLongestWholeTable) {
    section.notes.push_back(
        fmt::format("and {}; --verbose lists all", counted(worst.size() - kLongestWholeTable, "more host")));
    worst.resize(kLongestWholeTable);
  }
  for (const ComparedRow* row : worst) {
    add_row(grid, {host_of(*row), verdict_cell(row->verdict), row->ratio ? fmt::format("{:.3f}", *row->ratio) : "-",
                   std::string(row->info().own_id())});
  }
  if (!grid.front().cells.empty()) section.grids.push_back(std::move(grid));
  return section;
}

/// A fleet has too many rows to show any others.
std::set<const ComparedRow*> worst_failing_rows(const analysis::Comparison& comparison) {
  std::set<const ComparedRow*> rows;
  for (const ComparedRow* row : analysis::worst_first(comparison)) {
    if (rows.size() < kLongestWholeTable && analysis::exit_code_of(*row) != analysis::ExitCode::fine) rows.insert(row);
  }
  return rows;
}

Section environment_section(const analysis::Comparison& comparison, bool verbose) {
  Grid grid = headed_grid({"differs", "A", "B"});
  for (const auto& [name, a, b] : comparison.differences)
    add_row(grid, {name, verbose ? a : shortened(a), verbose ? b : shortened(b)});
  return {"Environments", "", {std::move(grid)}, {}};
}

std::vector<std::string> machine_lines(const analysis::Comparison& comparison) {
  const std::string a = machine_line(comparison.a_machine);
  const std::string b = machine_line(comparison.b_machine);
  if (a == b) return {"Both: " + a};
  return {"A: " + a, "B: " + b};
}

Page comparison_page(const analysis::Comparison& comparison, Format format, bool verbose) {
  Page page;
  page.outcome = analysis::outcome_of(comparison);
  page.simulated = comparison.simulated();
  page.heading =
      fmt::format("{}A is {}; B is {}", page.simulated ? "SIMULATED. " : "", comparison.a_label, comparison.b_label);
  const std::optional<Section> hosts = hosts_section(comparison, verbose);
  if (hosts) page.sections.push_back(*hosts);
  const std::set<const ComparedRow*> failing = hosts ? worst_failing_rows(comparison) : std::set<const ComparedRow*>();
  for (ComparedRows& rows : group_by(comparison.rows, [](const ComparedRow& row) { return row.info().test; })) {
    if (hosts && !verbose) std::erase_if(rows, [&failing](const ComparedRow* row) { return !failing.contains(row); });
    if (!rows.empty())
      page.sections.push_back(TestTable(std::move(rows), verbose).section(comparison.threshold, format));
  }
  if (!comparison.differences.empty()) page.sections.push_back(environment_section(comparison, verbose));
  add_findings(comparison.findings, format, page);
  for (const auto& omission : comparison.skipped) page.footer.push_back(omission.text());
  std::ranges::move(machine_lines(comparison), std::back_inserter(page.footer));
  if (std::ranges::none_of(comparison.rows, [](const ComparedRow& row) { return row.ratio.has_value(); })) return page;
  page.footer.push_back(
      fmt::format("The threshold is {:g}%. Intervals are taken {}.", comparison.threshold * 100, comparison.method));
  if (!verbose) return page;
  page.footer.push_back(
      fmt::format("A row is the same if its {:g}% interval alone is within the threshold. All rows' intervals together "
                  "hold with {:g}% confidence.",
                  (1 - 2 * analysis::kEquivalenceError) * 100, (1 - analysis::kComparisonError) * 100));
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

std::string format_comparison(const analysis::Comparison& comparison, Format format, const ReportOptions& options) {
  if (is_scorecard(format)) return draw_scorecard(comparison_scorecard(comparison), format);
  if (format == Format::json) return comparison_json(comparison);
  if (format != Format::csv) return draw_page(comparison_page(comparison, format, options.verbose), format);
  std::vector<std::vector<Field>> records;
  records.reserve(comparison.rows.size());
  for (const auto& row : comparison.rows) records.push_back(compared_fields(row, comparison.simulated()));
  return csv_table(records);
}

}  // namespace xferlab::reporter
