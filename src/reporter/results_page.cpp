// Results for people: a section for each test, with a column only for what varies within it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "reporter/formats.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab {
namespace {

using Rows = std::span<const Row>;

Column column(Rows rows, std::string heading, Align align, const std::function<std::string(const Row&)>& cell) {
  Column result{std::move(heading), align, {}};
  for (const auto& row : rows) result.cells.push_back(cell(row));
  return result;
}

bool is_constant(const Column& column) {
  return std::ranges::adjacent_find(column.cells, std::not_equal_to{}) == column.cells.end();
}

/// At least three significant digits, however small.
std::string figure(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return "-";
  return *number >= 1 ? fmt::format("{:.2f}", *number) : fmt::format("{:#.3g}", *number);
}

/// Such a column usually repeats another, so it is shown only where the others cannot tell rows apart.
bool is_echo(const std::string& name) { return name.starts_with("each_") || name == "pair"; }

std::vector<Column> label_columns(Rows rows) {
  std::vector<Column> columns;
  const auto add = [&](const std::string& name) {
    columns.push_back(column(rows, name, Align::left, [&name](const Row& row) {
      return to_string(field_value(row.fields, name)) + to_string(field_value(row.result->info.settings, name));
    }));
  };
  const auto swept = swept_columns(rows);
  const auto is_collective = [](const Row& row) {
    return row.result->info.ranks && pattern_of(row.result->info) != Pattern::p2p;
  };
  if (!std::ranges::all_of(rows, is_collective)) {
    add("from");
    add("to");
  } else if (std::ranges::find(swept, "placement") == swept.end()) {
    add("placement");
  }
  columns.push_back(
      column(rows, "size", Align::right, [](const Row& row) { return format_size(row.result->info.size_bytes); }));
  for (const auto* name : {"variant", "engine", "executor", "prelaunch", "multi_signal"}) add(name);
  for (const auto& name : swept) {
    if (!is_echo(name)) add(name);
  }

  for (const auto& name : swept) {
    std::map<std::string, int> seen;
    bool ambiguous = false;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::string labels;
      for (const auto& shown : columns) labels += shown.cells[i] + '\n';
      ambiguous = ++seen[labels] > 1 || ambiguous;
    }
    if (is_echo(name) && ambiguous) add(name);
  }
  return columns;
}

void add_figures(Rows rows, const ReportOptions& options, Grid& grid) {
  std::vector<std::pair<std::string, std::string>> figures{{"time_us", "time_us"}, {"p99_us", "p99_us"}};
  if (options.verbose) figures.insert(figures.end(), {{"min_us", "min_us"}, {"submit_us", "submit_us"}});
  for (const auto& [name, member] : kPhaseColumns) {
    if (options.verbose || member != &Phases::build_us) figures.emplace_back(name, name);
  }
  figures.insert(
      figures.end(),
      {{"gb_per_s", "GB/s"}, {"algbw_gb_per_s", "algbw"}, {"busbw_gb_per_s", "busbw"}, {"speedup", "speedup"}});
  const bool pairs =
      std::ranges::all_of(rows, [](const Row& row) { return pattern_of(row.result->info) == Pattern::p2p; });
  for (const auto& entry : figures) {
    Column shown = column(rows, entry.second, Align::right,
                          [&entry](const Row& row) { return figure(field_value(row.fields, entry.first)); });
    const bool blank = is_constant(shown) && shown.cells.front() == "-";
    if (!blank && !(pairs && entry.second.ends_with("bw"))) grid.push_back(std::move(shown));
  }
}

/// Numbers each distinct text, and lists it once under the table.
class Footnotes {
 public:
  explicit Footnotes(std::vector<std::string>& lines) : lines_(&lines) {}

  std::string mark(const std::string& text) {
    const auto [entry, fresh] = numbers_.try_emplace(text, numbers_.size() + 1);
    if (fresh) lines_->push_back(fmt::format("({}) {}", entry->second, text));
    return fmt::format("({})", entry->second);
  }

 private:
  std::vector<std::string>* lines_;
  std::map<std::string, std::size_t> numbers_;
};

void add_remarks(Rows rows, const ReportOptions& options, Grid& grid, Section& section) {
  std::map<std::string, std::size_t> uses;
  const auto notes_of = [&options](const Row& row) {
    std::vector<std::string> notes = row.result->info.notes;
    const CaseResult& result = *row.result;
    for (const auto* caveat : {"runtime-chosen", "assumed"}) {
      if (options.verbose || result.mechanism.find(caveat) == std::string::npos) continue;
      notes.push_back(
          fmt::format("the hardware that moved the bytes is {}; --verbose says what was submitted", caveat));
    }
    if (result.pages.find("asked for") != std::string::npos) notes.push_back("host pages: " + result.pages);
    return notes;
  };
  for (const auto& row : rows) {
    for (const auto& note : notes_of(row)) ++uses[note];
  }
  const auto ran =
      static_cast<std::size_t>(std::ranges::count_if(rows, [](const Row& row) { return row.summary.has_value(); }));
  for (const auto& [note, count] : uses) {
    if (count == rows.size() || (count == ran && note.starts_with("the hardware")))
      section.notes.push_back("Note: " + note);
  }
  const auto shared = section.notes;
  Footnotes footnotes(section.notes);
  Column status = column(rows, "status", Align::left, [&](const Row& row) {
    const CaseInfo& info = row.result->info;
    std::string cell = name_of(info.status);
    if (info.status != Status::ok) cell += " " + footnotes.mark(info.reason);
    for (const auto& note : notes_of(row)) {
      if (std::ranges::find(shared, "Note: " + note) == shared.end()) cell += " " + footnotes.mark(note);
    }
    return cell;
  });
  grid.push_back(std::move(status));
  if (!options.verbose) return;
  grid.push_back(column(rows, "mechanism", Align::left, [](const Row& row) { return row.result->mechanism; }));
  grid.push_back(column(rows, "pages", Align::left, [](const Row& row) { return row.result->pages; }));
}

/// The rates of the largest size by source and destination, if each pair of many has exactly one row there.
std::optional<Grid> link_matrix(Rows rows) {
  constexpr std::size_t kFewestLinks = 6;
  Bytes largest = 0;
  for (const auto& row : rows) largest = std::max(largest, row.result->info.size_bytes);
  const auto natural = [](const std::string& a, const std::string& b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  };
  std::set<std::string, decltype(natural)> sources;
  std::set<std::string, decltype(natural)> destinations;
  std::map<std::pair<std::string, std::string>, std::string> rates;
  for (const auto& row : rows) {
    const CaseInfo& info = row.result->info;
    if (info.size_bytes != largest) continue;
    const std::string rate = row.summary ? figure(row.summary->gb_per_s) : name_of(info.status);
    if ((info.from + info.to).find('+') != std::string::npos || !rates.try_emplace({info.from, info.to}, rate).second)
      return std::nullopt;
    sources.insert(info.from);
    destinations.insert(info.to);
  }
  if (rates.size() < kFewestLinks) return std::nullopt;
  Grid grid{
      {fmt::format("GB/s at {}, from \\ to", format_size(largest)), Align::left, {sources.begin(), sources.end()}}};
  for (const auto& to : destinations) {
    grid.push_back({to, Align::right, {}});
    for (const auto& from : sources) grid.back().cells.push_back(rates.try_emplace({from, to}, "-").first->second);
  }
  return grid;
}

Section test_section(Rows rows, const ReportOptions& options) {
  Section section;
  section.title = rows.front().result->info.test;
  Grid grid;
  std::vector<std::string> constants;
  for (auto& label : label_columns(rows)) {
    const std::string& first = label.cells.front();
    if (label.heading == "size" || !is_constant(label)) {
      grid.push_back(std::move(label));
    } else if (!first.empty() && first != "false") {
      constants.push_back(first == "true" ? label.heading : label.heading + " " + first);
    }
  }
  section.subtitle = fmt::format("{}", fmt::join(constants, ", "));
  add_figures(rows, options, grid);
  add_remarks(rows, options, grid, section);
  section.grids.push_back(std::move(grid));
  if (auto matrix = link_matrix(rows)) section.grids.push_back(std::move(*matrix));
  return section;
}

std::string tally_line(const Results& results) {
  std::map<Status, std::size_t> counts;
  for (const auto& result : results.cases) ++counts[result.info.status];
  std::string line = counted(results.cases.size(), "case");
  for (const auto& [status, count] : counts) line += fmt::format(", {} {}", count, name_of(status));
  if (results.interrupted) line += "; interrupted before the rest";
  return line + ". Times are medians; GB is 10^9 bytes; caches are hot.";
}

Page results_page(const Results& results, ReportOptions options) {
  // A probe's answer is of no use in a bug report without the mechanism and the versions.
  options.verbose =
      options.verbose || std::ranges::any_of(results.cases, [](const CaseResult& result) {
        return keyword_value<Probe>(to_string(field_value(result.info.settings, "probe"))).value_or(Probe::none) !=
               Probe::none;
      });
  Page page;
  page.heading = machine_line(results.machine);
  const std::vector<Row> rows = make_rows(results);
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(first, rows.end(),
                                   [&](const Row& row) { return row.result->info.test != first->result->info.test; });
    page.sections.push_back(test_section({first, last}, options));
    first = last;
  }
  for (const auto& omission : results.skipped) page.footer.push_back(omission.test + ": " + omission.reason);
  if (options.verbose) {
    for (const auto& field : results.machine.environment)
      page.footer.push_back(field.name + ": " + to_string(field.value));
  }
  page.footer.push_back(tally_line(results));
  return page;
}

}  // namespace

std::string results_table(const Results& results, const ReportOptions& options) {
  return page_as_text(results_page(results, options));
}

std::string results_markdown(const Results& results, const ReportOptions& options) {
  return page_as_markdown(results_page(results, options));
}

}  // namespace xferlab
