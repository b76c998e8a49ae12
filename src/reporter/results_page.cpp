// Results for people: a section for each test, in the shortest form that hides nothing of note.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "parser/keys.hpp"
#include "reporter/fleet_sections.hpp"
#include "reporter/formats.hpp"
#include "reporter/results_figures.hpp"
#include "reporter/rows.hpp"
#include "reporter/short_tables.hpp"

namespace xferlab::reporter {
namespace {

using Rows = std::span<const Row>;

Column column(Rows rows, std::string heading, Align align, const std::function<std::string(const Row&)>& cell) {
  Column result{std::move(heading), align, {}};
  for (const auto& row : rows) result.cells.push_back(cell(row));
  return result;
}

/// Such a column usually repeats another, so it is shown only where the others cannot tell rows apart.
bool is_echo(const std::string& name) {
  return name.starts_with("each_") || name == "pair" || name == "blocks" || name == "matrix";
}

/// Whether a row has another value for the key than its default.
bool any_sets(Rows rows, std::string_view key) {
  const Value usual = parser::find_key(key)->show(parser::default_settings());
  return std::ranges::any_of(rows, [&](const Row& row) {
    const Value value = row.result->info.column(parser::setting_column(key));
    return value != Value() && value != usual;
  });
}

/// "host0+gpu0..7" for what a record spells out place by place.
std::string ends_text(const std::string& recorded, const PlaceList& list) {
  constexpr std::ptrdiff_t kShortestRange = 4;
  const auto places = list.all();
  if (places.empty() || recorded != join_places(places)) return recorded;
  const auto is_gap = [](const Place& a, const Place& b) {
    return a != Place{a.device} || b != Place{{a.device.kind, a.device.index + 1, a.device.node}};
  };
  std::vector<std::string> parts;
  for (auto first = places.begin(); first != places.end();) {
    auto last = std::adjacent_find(first, places.end(), is_gap);
    if (last == places.end()) --last;
    parts.push_back(last - first + 1 >= kShortestRange ? fmt::format("{}..{}", to_string(*first), last->device.index)
                                                       : join_places({first, std::next(last)}));
    first = std::next(last);
  }
  return fmt::to_string(fmt::join(parts, "+"));
}

std::vector<Column> label_columns(Rows rows) {
  std::vector<Column> columns;
  const auto add = [&](const std::string& name) {
    const ResultColumn* own = find_column(name);
    Column& label = columns.emplace_back(Column{name, Align::left, {}});
    for (const Row& row : rows) {
      Value value = own != nullptr ? own->get(row) : Value();
      if (value == Value()) value = row.result->info.column(name);
      if (const bool* flag = std::get_if<bool>(&value)) label.flags[label.cells.size()] = *flag;
      label.cells.push_back(to_string(value));
    }
  };
  const auto swept = swept_columns(rows);
  if (!std::ranges::all_of(rows, is_collective)) {
    columns.push_back(column(rows, "from", Align::left, [](const Row& row) {
      return ends_text(row.result->info.from, row.result->info.traits.sources);
    }));
    columns.push_back(column(rows, "to", Align::left, [](const Row& row) {
      return ends_text(row.result->info.to, row.result->info.traits.destinations);
    }));
  } else if (std::ranges::find(swept, "placement") == swept.end()) {
    add("placement");
  }
  columns.push_back(
      column(rows, "size", Align::right, [](const Row& row) { return format_size(row.result->info.size_bytes); }));
  add("variant");
  for (const auto* name : {"engine", "executor", "prelaunch", "multi_signal"}) add(name);
  for (const auto& name : swept) {
    if (!is_echo(name)) add(name);
  }
  // These change what a figure means, so they are shown even where they are not swept.
  for (const Key& key : parser::all_keys()) {
    if (key.telling && std::ranges::count(swept, parser::setting_column(key.name)) == 0 && any_sets(rows, key.name))
      add(std::string(key.name));
  }

  for (const auto& name : swept) {
    std::map<std::string, int> seen;
    bool ambiguous = false;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::string labels;
      for (const auto& shown : columns) labels += shown.cells[i] + '\n';
      ambiguous = ++seen[labels] > 1 || ambiguous;
    }
    if (!is_echo(name)) continue;
    add(name);
    // A number of `each` is a parameter of the test, which the reader needs unless another column gives it.
    const std::vector<std::string>& cells = columns.back().cells;
    const bool is_parameter = name.starts_with("each_") && to_unsigned(cells.front()) &&
                              std::ranges::count(columns, cells, &Column::cells) == 1;
    if (!ambiguous && !is_parameter) columns.pop_back();
  }
  return columns;
}

/// The figures that a table with a row for each case has.
std::vector<const ResultColumn*> figures_of(Rows rows, const ReportOptions& options) {
  std::vector<const ResultColumn*> figures;
  figures.reserve(options.columns.size());
  for (const std::string& name : options.columns) figures.push_back(find_column(name));
  if (!figures.empty()) return figures;
  for (const ResultColumn& figure : all_columns()) {
    const InTables& how = figure.table;
    const auto has_it = [&](const Row& row) {
      return (how.for_row == nullptr || how.for_row(row)) && figure.get(row) != Value();
    };
    if (how.order != 0 && (how.when == nullptr || how.when(rows, options.verbose)) && std::ranges::any_of(rows, has_it))
      figures.push_back(&figure);
  }
  std::ranges::stable_sort(figures, {}, [](const ResultColumn* figure) { return figure->table.order; });
  return figures;
}

Grid long_grid(Rows rows, Grid grid, const ReportOptions& options, RowNotes& notes) {
  for (const ResultColumn* figure : figures_of(rows, options)) {
    grid.push_back(column(rows, figure->heading(), Align::right, [&](const Row& row) {
      const bool is_shown = !options.columns.empty() || figure->table.for_row == nullptr || figure->table.for_row(row);
      return is_shown ? figure_cell(row, *figure) : "-";
    }));
  }
  grid.push_back(column(rows, "status", Align::left, [&notes](const Row& row) {
    const CaseInfo& info = row.result->info;
    std::string cell = name_of(info.status) + (row.is_noisy() ? ", noisy" : "");
    if (info.status != Status::ok) cell += " " + notes.mark(info.reason);
    return spaced(cell, notes.marks_of(row));
  }));
  if (!options.verbose || !options.columns.empty()) return grid;
  grid.push_back(column(rows, "mechanism", Align::left, [](const Row& row) { return row.result->mechanism; }));
  grid.push_back(column(rows, "pages", Align::left, [](const Row& row) { return row.result->pages; }));
  return grid;
}

/// The transfers of the cases that timed each, slowest first.
Grid transfer_grid(Rows rows, const ReportOptions& options) {
  constexpr std::size_t kMostShown = 8;
  Grid grid = headed_grid({"case", "from", "to", "by", ">size", ">mean_us", ">GB/s"});
  for (const auto& row : rows) {
    std::vector<TransferTime> transfers = row.result->transfers;
    if (transfers.size() < 2) continue;
    std::ranges::stable_sort(transfers, std::greater{}, &TransferTime::mean_us);
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      const TransferTime& one = transfers[i];
      if (i == kMostShown && !options.verbose) {
        add_row(grid, {fmt::format("and {} more with --verbose", transfers.size() - i), "", "", "", "", "", ""});
        break;
      }
      add_row(grid, {i == 0 ? row.result->info.id : "", join_places(one.from), join_places(one.to),
                     one.engine + " " + to_string(one.by), format_size(one.bytes), figure_text(one.mean_us),
                     figure_text(analysis::gb_per_s(static_cast<double>(one.moved_bytes), one.mean_us))});
    }
  }
  return grid;
}

enum class TableForm : std::uint8_t { every_row, sweep, matrices };

/// The rows of a test, or of several whose ways are rivals, and how they are best shown.
struct RowGroup {
  std::span<Row> rows;
  Grid labels = {};  // that differ between the rows, and the size
  std::string constants = {};
  Sweep sweep = {};
  std::vector<LinkMatrix> matrices = {};
  TableForm form = TableForm::every_row;
};

/// Whether one figure for each case, with its marks, says all that the rows were measured for.
bool has_one_figure(Rows rows) {
  constexpr auto kImplied = std::to_array<std::string_view>(
      {"time_us", "round_trip_us", "latency_ns", "gb_per_s", "algbw_gb_per_s", "busbw_gb_per_s", "of_bound",
       "of_bottleneck", "speedup", "margin", "processes", "expectation", "slowest_node", "p99_us"});
  const auto is_implied = [&](const ResultColumn* figure) { return std::ranges::count(kImplied, figure->name) != 0; };
  const auto has_tail = [](const Row& row) {
    return std::ranges::count(row.result->info.traits.expectations, kTailMetric, &Expectation::metric) != 0;
  };
  return std::ranges::all_of(figures_of(rows, {}), is_implied) && std::ranges::none_of(rows, has_tail);
}

/// Whether the lines of a sweep have labels that differ, and most ways are in most lines.
bool is_clear(const Sweep& sweep, std::size_t rows) {
  std::set<std::pair<std::string, Bytes>> labels;
  for (const SweepLine& line : sweep.lines) labels.emplace(line.series, line.first->result->info.size_bytes);
  return labels.size() == sweep.lines.size() && 3 * rows >= 2 * sweep.lines.size() * sweep.ways.size();
}

TableForm shortest_form(const RowGroup& group) {
  constexpr std::size_t kFewLinks = 12;
  const Sweep& sweep = group.sweep;
  if (!has_one_figure(group.rows) ||
      std::ranges::none_of(group.rows, [](const Row& row) { return row.summary.has_value(); }))
    return TableForm::every_row;
  if (sweep.has_rivals() && sweep.lines.size() > 1 && is_clear(sweep, group.rows.size())) return TableForm::sweep;
  const auto is_in_matrix = [](const Column& label) {
    constexpr std::array<std::string_view, 5> kNamed{"from", "to", "placement", "size", "variant"};
    return std::ranges::count(kNamed, label.heading) != 0;
  };
  const bool fits = !group.matrices.empty() && std::ranges::all_of(group.labels, is_in_matrix);
  return fits && group.rows.size() > kFewLinks ? TableForm::matrices : TableForm::every_row;
}

RowGroup group_of(std::span<Row> rows, const ReportOptions& options) {
  RowGroup group{rows};
  std::vector<std::string> constants;
  for (auto& label : label_columns(rows)) {
    const std::string& first = label.cells.front();
    if (label.heading == "size" || !label.is_constant()) {
      group.labels.push_back(std::move(label));
    } else if (const auto flag = label.flags.find(0); flag != label.flags.end()) {
      if (flag->second) constants.push_back(label.heading);
    } else if (!first.empty()) {
      constants.push_back(label.heading + " " + first);
    }
  }
  group.constants = fmt::to_string(fmt::join(constants, ", "));
  group.sweep = sweep_of(rows, group.labels);
  group.matrices = link_matrices(rows);
  if (!options.verbose && options.columns.empty()) group.form = shortest_form(group);
  return group;
}

std::vector<RowGroup> groups_of(std::span<Row> rows, const ReportOptions& options) {
  std::vector<RowGroup> groups;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(first, rows.end(),
                                   [&](const Row& row) { return row.result->info.test != first->result->info.test; });
    const std::span<Row> test(std::exchange(first, last), last);
    if (!groups.empty() && are_rival_tests(groups.back().rows, test)) {
      RowGroup both = group_of({groups.back().rows.data(), groups.back().rows.size() + test.size()}, options);
      if (both.form == TableForm::sweep) {
        groups.back() = std::move(both);
        continue;
      }
    }
    groups.push_back(group_of(test, options));
  }
  for (const RowGroup& group : groups) {
    for (Row& row : group.rows) {
      row.unsteady = unsteady_text(*row.result);
      if (group.form != TableForm::every_row && !row.unsteady.empty())
        row.unsteady = "it is slower in a part of its runs; --verbose says by how much";
    }
  }
  return groups;
}

/// Whether the rows of each variant agree in it, so that the variant's name stands for it.
bool follows_variant(const Column& label, Rows rows) {
  std::map<std::string_view, std::string_view> cells;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (cells.try_emplace(rows[i].result->info.variant, label.cells[i]).first->second != label.cells[i]) return false;
  }
  return cells.size() > 1;
}

/// The headings of the columns that say nothing, or nothing that others do not, the least useful first.
std::vector<std::string> spare_headings(const Grid& grid, Rows rows) {
  std::vector<std::string> headings;
  for (const ResultColumn* figure : figures_of(rows, {})) {
    if (std::ranges::all_of(rows, [figure](const Row& row) { return to_string(figure->get(row)).empty(); }))
      headings.push_back(figure->heading());
  }
  for (const auto& one : grid | std::views::reverse) {
    const Key* key = parser::find_key(one.heading);
    if (key != nullptr && key->role == Role::method && follows_variant(one, rows)) headings.push_back(one.heading);
  }
  for (const ResultColumn& figure : all_columns()) {
    if (figure.table.is_spare) headings.push_back(figure.heading());
  }
  return headings;
}

/// Without as many spare columns as bring it within a screen. If that cannot be done, it stays whole.
Grid narrowed_to_screen(Grid whole, Rows rows) {
  if (width_of(whole) <= kScreenWidth) return whole;
  Grid grid = whole;
  for (const std::string& heading : spare_headings(whole, rows)) {
    std::erase_if(grid, [&heading](const Column& one) { return one.heading == heading; });
    if (width_of(grid) <= kScreenWidth) return grid;
  }
  return whole;
}

/// Many rows that cannot run would bury those that did, so they become a note.
void add_long_table(const RowGroup& group, Format format, const ReportOptions& options, RowNotes& notes,
                    Section& section) {
  constexpr std::ptrdiff_t kFew = 8;
  const auto is_refused = [](const Row& row) {
    return row.result->info.status == Status::unsupported && row.result->info.traits.expectations.empty();
  };
  const auto count = std::ranges::count_if(group.rows, is_refused);
  const bool for_screen = format == Format::table && !options.verbose;
  const auto add_grid = [&](Rows rows, const Grid& labels) {
    Grid grid = long_grid(rows, labels, options, notes);
    section.grids.push_back(for_screen && options.columns.empty() ? narrowed_to_screen(std::move(grid), rows) : grid);
  };
  if (!for_screen || count <= kFew || std::cmp_equal(count, group.rows.size())) {
    add_grid(group.rows, group.labels);
    return;
  }
  const CaseInfo& first = std::ranges::find_if(group.rows, is_refused)->result->info;
  section.notes.push_back(fmt::format("Note: {} cases are unsupported, and --verbose lists them. The first is {}: {}",
                                      count, first.id, first.reason));
  std::vector<Row> others;
  std::ranges::remove_copy_if(group.rows, std::back_inserter(others), is_refused);
  RowGroup rest = group_of(others, options);
  section.subtitle = std::move(rest.constants);
  add_grid(others, rest.labels);
}

std::string names_of_tests(Rows rows) {
  std::vector<std::string_view> tests;
  for (const Row& row : rows) {
    if (tests.empty() || tests.back() != row.result->info.test) tests.emplace_back(row.result->info.test);
  }
  return fmt::to_string(fmt::join(tests, " and "));
}

Section test_section(const RowGroup& group, Format format, const ReportOptions& options, RowNotes& notes) {
  const std::size_t width = format == Format::table ? kScreenWidth : kUnlimited;
  Section section{names_of_tests(group.rows), group.constants, {}, {}};
  const std::string marks = notes.begin_section(group.rows);
  section.answers = sweep_answers(group.sweep);
  for (const LinkMatrix& matrix : group.matrices) section.answers.push_back(matrix_answer(matrix));
  std::erase(section.answers, "");
  if (group.form == TableForm::every_row) add_long_table(group, format, options, notes, section);
  if (group.form == TableForm::sweep) add_sweep_table(group.sweep, width, notes, section);
  if (group.form == TableForm::matrices) add_matrix_tables(group.matrices, width, notes, section);
  if (format == Format::html) {
    section.figures = sweep_figures(group.sweep, group.matrices);
    if (group.form != TableForm::every_row) section.all_rows = long_grid(group.rows, group.labels, options, notes);
  }
  if (Grid transfers = transfer_grid(group.rows, options); !transfers.front().cells.empty())
    section.grids.push_back(std::move(transfers));
  section.subtitle = spaced(section.subtitle, marks);
  std::ranges::move(notes.take_lines(), std::back_inserter(section.notes));
  if (format == Format::table) {
    section.answers = wrapped(section.answers, width - 2);
    if (group.form != TableForm::every_row) section.notes = wrapped(section.notes, width - 2);
  }
  return section;
}

std::string tally_line(const Results& results) {
  std::map<Status, std::size_t> counts;
  for (const auto& result : results.cases) ++counts[result.info.status];
  std::string line = counted(results.cases.size(), "case");
  for (const auto& [status, count] : counts) line += fmt::format(", {} {}", count, name_of(status));
  if (results.interrupted) line += "; interrupted before the rest";
  std::set<CacheState> caches;
  for (const auto& result : results.cases) caches.insert(result.info.traits.cache);
  const char* state = caches.contains(CacheState::cold) ? "cold" : "hot";
  return fmt::format("{}. Times are medians; GB is 10^9 bytes; caches are {}.", line,
                     caches.size() > 1 ? "hot unless marked cold" : state);
}

}  // namespace

std::string results_page(const Results& results, Format format, ReportOptions options) {
  Page page = machine_page(results.machine);
  page.outcome = analysis::outcome_of(results);
  std::vector<Row> rows = analysis::make_rows(results);
  for (const Key& key : parser::all_keys())
    options.verbose = options.verbose || (key.verbose && any_sets(rows, key.name));
  const bool each_row = results.fleet.empty() || options.verbose || !options.columns.empty();
  const std::span<Row> shown = each_row ? std::span(rows) : std::span<Row>();
  const std::vector<RowGroup> groups = groups_of(shown, options);
  RowNotes notes(shown, options.verbose);
  for (const RowGroup& group : groups) page.sections.push_back(test_section(group, format, options, notes));
  if (!results.fleet.empty()) std::ranges::move(fleet_sections(results, rows), std::back_inserter(page.sections));
  page.footer = notes.closing_lines();
  for (const auto& omission : results.skipped) page.footer.push_back(omission.text());
  const auto is_short = [](const RowGroup& group) { return group.form != TableForm::every_row; };
  if (format == Format::table && std::ranges::any_of(groups, is_short))
    page.footer = wrapped(page.footer, kScreenWidth);
  std::ranges::move(analysis::not_judged_lines(results), std::back_inserter(page.footer));
  page.footer.insert(page.footer.end(), results.remarks.begin(), results.remarks.end());
  if (options.verbose || format == Format::html) {
    page.footer.push_back("xferlab " + results.program_version);
    if (results.started) page.footer.push_back("started: " + format_moment(*results.started));
    std::ranges::move(environment_lines(results.machine), std::back_inserter(page.footer));
  }
  const auto wants_gpu = [](const CaseResult& result) {
    return result.info.status == Status::unsupported && result.info.traits.needs_gpu();
  };
  if (results.machine.gpus.empty() && !results.interrupted && std::ranges::all_of(results.cases, wants_gpu))
    page.footer.emplace_back(
        "This machine has no usable GPU. 'xferlab topology' says what it has, and '--machine mi300x' or '--machine "
        "h100' simulates one that has eight.");
  page.footer.push_back(tally_line(results));
  add_findings(results.findings, format, page);
  if (!results.fleet.empty()) page.sections.insert(page.sections.begin(), ranking_section(results, options.verbose));
  return draw_page(page, format);
}

}  // namespace xferlab::reporter
