#include "reporter/short_tables.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

bool is_unsupported(const Row* row) { return row->result->info.status == Status::unsupported; }

/// Marks go in front, so that the digits of a column line up.
std::string marked_cell(const Row* row, const ResultColumn& figure, bool wins, const RowNotes::Texts& headed,
                        RowNotes& notes) {
  constexpr double kWhole = 1000;
  if (row == nullptr) return "-";
  const CaseResult& result = *row->result;
  if (!row->summary) return spaced(name_of(result.info.status), notes.mark(result.info.reason));
  std::string marks = notes.marks_of(*row, headed);
  if (result.judgement.met == false) marks = spaced("missed", marks);
  const double value = as_number(figure.get(*row)).value_or(0);
  return spaced(marks, fmt::format("{}{}{}", row->is_noisy() ? "~" : "", wins ? "*" : "",
                                   value >= kWhole ? fmt::format("{:.0f}", value) : figure_text(value)));
}

/// Each grid starts with the labels, and the last one ends with `after`.
void add_in_blocks(const Grid& labels, Grid body, Grid after, std::size_t width, Section& section) {
  constexpr std::size_t kFewestInABlock = 3;
  Grid grid = labels;
  for (Column& column : body) {
    const std::size_t needed = column.width() + 2 + (&column == &body.back() ? width_of(after) : 0);
    if (grid.size() >= labels.size() + kFewestInABlock && width_of(grid) + needed > width)
      section.grids.push_back(std::exchange(grid, labels));
    grid.push_back(std::move(column));
  }
  std::ranges::move(after, std::back_inserter(grid));
  section.grids.push_back(std::move(grid));
}

/// Its gains would all be 1, so they are then over the runner-up.
bool baseline_always_wins(const Sweep& sweep) {
  return std::ranges::all_of(sweep.lines, [](const SweepLine& line) { return line.winner() == line.baseline(); });
}

/// The winner's gain, its one rate and its share of the bound.
Grid winner_columns(const Sweep& sweep) {
  const bool over_runner_up = baseline_always_wins(sweep);
  std::vector<const Row*> winners;
  Column gain{"gain", Align::right, {}};
  bool has_gain = false;
  for (const SweepLine& line : sweep.lines) {
    const auto winner = line.winner();
    const auto other = over_runner_up ? line.runner_up() : line.baseline();
    winners.push_back(winner ? line.cells[*winner] : nullptr);
    has_gain = has_gain || (winner && other);
    gain.cells.push_back(winner && other ? fmt::format("{:.2f}x", line.time_us(*other) / line.time_us(*winner)) : "-");
  }
  const bool has_busbw =
      std::ranges::all_of(winners, [](const Row* row) { return row == nullptr || has_bus_rate(*row); });
  Grid grid;
  if (has_gain) grid.push_back(std::move(gain));
  for (const char* name : {has_busbw ? "busbw_gb_per_s" : "gb_per_s", "of_bound"}) {
    const ResultColumn& figure = *find_column(name);
    const auto has_it = [&figure](const Row* row) { return row != nullptr && figure.get(*row) != Value(); };
    if (std::ranges::none_of(winners, has_it)) continue;
    Column& column = grid.emplace_back(Column{figure.heading(), Align::right, {}});
    for (const Row* row : winners) column.cells.push_back(row != nullptr ? figure_cell(*row, figure) : "-");
  }
  return grid;
}

std::string sweep_legend(const Sweep& sweep, const ResultColumn& time, bool has_noise) {
  std::set<std::size_t> baselines;
  for (const SweepLine& line : sweep.lines) {
    if (const auto way = line.baseline()) baselines.insert(*way);
  }
  const std::string times = fmt::format("Each way's {}{}.", time.name, has_noise ? "; ~ is noisy" : "");
  const auto is_unranked = [](const Row* row) {
    return row != nullptr && row->summary && !row->result->info.is_modelled();
  };
  const bool has_unranked = std::ranges::any_of(
      sweep.lines, [&](const SweepLine& line) { return std::ranges::any_of(line.cells, is_unranked); });
  if (has_unranked && baselines.empty()) return fmt::format("{} None is ranked.", times);
  std::string over = baselines.size() == 1 ? sweep.ways[*baselines.begin()].text() : "the first way that ran";
  if (baseline_always_wins(sweep)) over = "the runner-up";
  return fmt::format("{} * is the fastest{}; its gain over {} and its rate follow.", times,
                     has_unranked ? " that is ranked" : "", over);
}

/// A line for each part of the name, and the marks beside the shortest, to keep the column narrow.
Column way_column(const WayName& name, const std::string& marks) {
  std::vector<std::string> lines = name.family;
  if (const std::size_t space = lines[0].find(' '); lines.size() == 1 && space != std::string::npos)
    lines = {lines[0].substr(0, space), lines[0].substr(space + 1)};
  for (const std::string& option : name.options) lines.push_back("+" + option);
  if (lines.size() == 1 && !marks.empty()) lines.emplace_back();
  std::string& shortest = *std::ranges::min_element(lines, {}, [](const std::string& line) { return line.size(); });
  shortest = spaced(shortest, marks);
  return {lines.front(), Align::right, {}, {std::next(lines.begin()), lines.end()}};
}

}  // namespace

void add_sweep_table(const Sweep& sweep, std::size_t width, RowNotes& notes, Section& section) {
  const Pattern pattern = sweep.lines.front().first->result->info.traits.pattern;
  const auto has_it = [pattern](const SweepLine& line) { return line.first->result->info.traits.pattern == pattern; };
  const ResultColumn& time = time_column(std::ranges::all_of(sweep.lines, has_it) ? pattern : Pattern::none);
  Grid labels = sweep.labels;
  std::vector<RowNotes::Texts> of_lines;
  for (const SweepLine& line : sweep.lines) {
    std::string& label = labels.back().cells[of_lines.size()];
    const std::string marks =
        notes.marks(of_lines.emplace_back(line.runner_up() ? notes.shared_by(line.cells) : RowNotes::Texts{}));
    label = labels.back().align == Align::right ? spaced(marks, label) : spaced(label, marks);
  }
  Grid body;
  std::map<std::string, std::vector<std::string>> refused;  // ways, by the reason
  bool has_noise = false;
  for (std::size_t way = 0; way < sweep.ways.size(); ++way) {
    const WayName& name = sweep.ways[way];
    std::vector<const Row*> own;
    for (const SweepLine& line : sweep.lines) {
      if (line.cells[way] != nullptr) own.push_back(line.cells[way]);
    }
    if (std::ranges::all_of(own, is_unsupported)) {
      refused[own.front()->result->info.reason].push_back(name.text());
      continue;
    }
    has_noise = has_noise || std::ranges::any_of(own, &Row::is_noisy);
    const RowNotes::Texts of_way = notes.shared_by(own);
    Column& column = body.emplace_back(way_column(name, notes.marks(of_way)));
    for (const SweepLine& line : sweep.lines) {
      const bool wins = line.is_ranked(way) && line.time_us(way) == line.time_us(line.winner().value_or(way));
      RowNotes::Texts headed = of_lines[column.cells.size()];
      headed.insert(of_way.begin(), of_way.end());
      if (wins) column.bold.insert(column.cells.size());
      column.cells.push_back(marked_cell(line.cells[way], time, wins, headed, notes));
    }
  }
  add_in_blocks(labels, std::move(body), winner_columns(sweep), width, section);
  section.notes.push_back(sweep_legend(sweep, time, has_noise));
  for (const auto& [reason, ways] : refused)
    section.notes.push_back(fmt::format("Unsupported: {}: {}", fmt::join(ways, ", "), reason));
}

void add_matrix_tables(std::span<const LinkMatrix> matrices, std::size_t width, RowNotes& notes, Section& section) {
  bool has_noise = false;
  for (const LinkMatrix& matrix : matrices) {
    std::vector<const Row*> all;
    for (const auto& cells : matrix.cells) all.insert(all.end(), cells.begin(), cells.end());
    const RowNotes::Texts headed = notes.shared_by(all);
    const std::string title = spaced(matrix.title(), notes.marks(headed));
    Grid body;
    for (std::size_t to = 0; to < matrix.destinations.size(); ++to) {
      Column& column = body.emplace_back(Column{matrix.destinations[to], Align::right, {}});
      for (const auto& cells : matrix.cells) {
        column.cells.push_back(marked_cell(cells[to], *matrix.figure, false, headed, notes));
        has_noise = has_noise || (cells[to] != nullptr && cells[to]->is_noisy());
      }
    }
    const char* ends = matrix.both_ways ? ", both ways" : ", from \\ to";
    add_in_blocks({{title + ends, Align::left, matrix.sources}}, std::move(body), {}, width, section);
  }
  if (has_noise) section.notes.emplace_back("~ is noisy.");
}

}  // namespace xferlab::reporter
