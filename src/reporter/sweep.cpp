#include "reporter/sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/statistics.hpp"
#include "base/text.hpp"
#include "planner/cases/job_key.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

using RowGroups = std::vector<std::vector<std::size_t>>;

/// The numbers of the rows, by a key, in the order in which the keys appear.
template <class KeyOf>
RowGroups grouped_by(std::size_t count, const KeyOf& key_of) {
  RowGroups groups;
  std::map<std::remove_cvref_t<std::invoke_result_t<KeyOf, std::size_t>>, std::size_t> known;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [entry, fresh] = known.try_emplace(key_of(i), groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].push_back(i);
  }
  return groups;
}

RowGroups rows_by_job(std::span<const Row> rows) {
  std::map<std::string_view, const CaseInfo*> by_id;
  for (const Row& row : rows) by_id[row.result->info.id] = &row.result->info;
  return grouped_by(rows.size(), [&](std::size_t i) {
    const CaseInfo& own = rows[i].result->info;
    const auto found = by_id.find(own.baseline);
    const CaseInfo& baseline =
        found != by_id.end() && analysis::may_be_rivals(own, *found->second) ? *found->second : own;
    // Settings say what a pattern does, but not what listed transfers do.
    if (baseline.traits.pattern == Pattern::none) return baseline.id;
    return planner::job_key(baseline, Sameness::job);
  });
}

bool varies_in(const Column& label, std::span<const std::size_t> rows) {
  return std::ranges::any_of(rows, [&](std::size_t row) { return label.cells[row] != label.cells[rows.front()]; });
}

bool is_flag(const Column& label) { return label.flags.size() == label.cells.size(); }

/// "b2b", "prelaunch", "workers 4", or nothing for a flag that is off.
std::string label_words(const Column& label, std::size_t row, const CaseInfo& info) {
  const std::string& cell = label.cells[row];
  if (const auto flag = label.flags.find(row); flag != label.flags.end()) return flag->second ? label.heading : "";
  if (cell.empty()) return {};
  if (label.heading == "executor" && info.executor_kind == ExecutorKind::automatic) return {};  // a library has none
  constexpr std::array<std::string_view, 5> kUnmistakable{"variant", "engine", "executor", "algorithm", "pattern"};
  return std::ranges::count(kUnmistakable, label.heading) != 0 ? cell : label.heading + " " + cell;
}

/// Rivals may differ in these, by rounding or by staging, and still do one job.
bool describes_job(const Column& label) {
  return label.heading == "size" || label.heading == "from" || label.heading == "to";
}

/// A variant's name stands for what it sets, so only what is swept within it is added.
std::vector<WayName> way_names(std::span<const Row> rows, std::span<const Column* const> labels,
                               std::span<const std::size_t> job_of, bool with_tests) {
  const auto origin = [&rows](std::size_t i) {
    return std::pair(rows[i].result->info.test, rows[i].result->info.variant);
  };
  const bool has_flags = std::ranges::any_of(labels, [](const Column* label) { return is_flag(*label); });
  std::vector<WayName> names(rows.size());
  for (const auto& members : grouped_by(rows.size(), origin)) {
    const CaseInfo& info = rows[members.front()].result->info;
    RowGroups rivals = grouped_by(members.size(), [&](std::size_t i) { return job_of[members[i]]; });
    for (auto& group : rivals) {
      for (std::size_t& row : group) row = members[row];
    }
    std::vector<const Column*> naming;
    std::ranges::copy_if(labels, std::back_inserter(naming), [&](const Column* label) {
      return label->heading == "variant" || (label->heading == "engine" && info.variant.empty()) ||
             std::ranges::any_of(rivals, [label](const auto& group) { return varies_in(*label, group); });
    });
    for (const std::size_t row : members) {
      WayName& name = names[row];
      if (with_tests) name.family.push_back(info.test);
      for (const Column* label : naming) {
        const std::string words = label_words(*label, row, rows[row].result->info);
        const bool is_option = has_flags ? label->flags.contains(row) : label == naming.back() && !name.family.empty();
        if (!words.empty()) (is_option ? name.options : name.family).push_back(words);
      }
      if (name.family.empty())
        name.family.push_back(origin(0).first == origin(rows.size() - 1).first ? "default" : info.test);
    }
  }
  return names;
}

/// False if a job has two rows of one name, or there are too many ways to read.
bool fill_cells(std::span<const Row> rows, const RowGroups& jobs, const std::vector<WayName>& names, Sweep& sweep) {
  constexpr std::size_t kMostWays = 256;
  sweep.ways.clear();
  for (const WayName& name : names) {
    if (std::ranges::find(sweep.ways, name) == sweep.ways.end()) sweep.ways.push_back(name);
    if (sweep.ways.size() > kMostWays) return false;
  }
  sweep.lines.clear();
  for (const auto& job : jobs) {
    SweepLine& line =
        sweep.lines.emplace_back(SweepLine{std::vector<const Row*>(sweep.ways.size()), &rows[job[0]], {}});
    for (const std::size_t row : job) {
      const auto way = static_cast<std::size_t>(std::ranges::find(sweep.ways, names[row]) - sweep.ways.begin());
      if (std::exchange(line.cells[way], &rows[row]) != nullptr) return false;
    }
  }
  return true;
}

void label_lines(const RowGroups& jobs, Grid labels, Sweep& sweep) {
  for (Column& label : labels) {
    std::vector<std::string> cells;
    cells.reserve(jobs.size());
    const auto flags = std::exchange(label.flags, {});
    for (const auto& job : jobs) {
      if (flags.contains(job.front())) label.flags[cells.size()] = flags.at(job.front());
      cells.push_back(label.cells[job.front()]);
    }
    label.cells = std::move(cells);
    if (label.heading == "size" || !label.is_constant()) sweep.labels.push_back(std::move(label));
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    std::vector<std::string> words;
    for (const Column& label : sweep.labels) {
      if (label.heading != "size") words.push_back(label_words(label, i, sweep.lines[i].first->result->info));
    }
    std::erase(words, "");
    sweep.lines[i].series =
        words.empty() && sweep.labels.size() > 1 ? "default" : fmt::to_string(fmt::join(words, ", "));
  }
}

/// Whether the way is the fastest of a line, or so near to it that noise may have decided.
bool is_level(const SweepLine& line, std::size_t way, std::size_t winner) {
  const auto margin = [&line](std::size_t own) {
    return line.cells[own]->summary.value_or(Summary{}).margin.value_or(0);
  };
  if (!line.is_ranked(way)) return false;
  return line.time_us(way) <=
         line.time_us(winner) * (1 + std::min(kNoisyMargin, std::hypot(margin(way), margin(winner))));
}

using SweepLines = std::vector<const SweepLine*>;

std::size_t winner_of(const SweepLine* line) { return line->winner().value_or(0); }
std::string line_size_text(const SweepLine* line) { return format_size(line->first->result->info.size_bytes); }

/// Lines [begin, end) of a series, and the ways that win them all.
struct WinningRange {
  std::vector<std::size_t> ways;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// As few as cover the lines, so that noise makes no crossovers.
std::vector<WinningRange> winning_ranges(const SweepLines& lines) {
  std::vector<WinningRange> ranges;
  for (std::size_t begin = 0; begin < lines.size(); begin = ranges.back().end) {
    WinningRange& range = ranges.emplace_back(WinningRange{{}, begin, begin});
    for (std::size_t way = 0; way < lines[begin]->cells.size(); ++way) {
      std::size_t end = begin;
      while (end < lines.size() && is_level(*lines[end], way, winner_of(lines[end]))) ++end;
      if (end > range.end) range = {{}, begin, end};
      if (end == range.end && end > begin) range.ways.push_back(way);
    }
  }
  return ranges;
}

std::string winning_range_text(const WinningRange& range, const SweepLines& lines, const Sweep& sweep) {
  std::string who = sweep.ways[range.ways.front()].text();
  if (range.ways.size() == 2) who += " or " + sweep.ways[range.ways.back()].text();
  if (range.ways.size() > 2) who += fmt::format(" or {} other ways", range.ways.size() - 1);
  if (range.ways.size() == sweep.ways.size()) who = "any way";
  const std::string first = line_size_text(lines[range.begin]);
  const std::string last = line_size_text(lines[range.end - 1]);
  if (range.end - range.begin == lines.size()) return lines.size() == 1 ? who : who + " at every size";
  if (first == last) return who + " at " + first;
  if (range.begin == 0) return who + " up to " + last;
  return who + " from " + first + (range.end == lines.size() ? "" : " to " + last);
}

std::string wins_text(const SweepLines& lines, const Sweep& sweep) {
  constexpr std::size_t kMostNamed = 4;
  RowGroups wins = grouped_by(lines.size(), [&lines](std::size_t i) { return winner_of(lines[i]); });
  std::ranges::stable_sort(wins, std::greater{}, [](const auto& own) { return own.size(); });
  std::vector<std::string> counts;
  counts.reserve(wins.size());
  for (const auto& own : wins)
    counts.push_back(fmt::format("{} in {}", sweep.ways[winner_of(lines[own.front()])].text(), own.size()));
  return fmt::format("Fastest in the {} jobs: {}.", lines.size(), first_few(counts, kMostNamed));
}

/// The winners of each series by size, if few sentences can tell them.
std::optional<std::vector<std::string>> crossover_texts(const SweepLines& lines, const Sweep& sweep) {
  constexpr std::size_t kMostRanges = 5;
  constexpr std::size_t kMostSeries = 4;
  std::vector<std::pair<std::string, std::string>> texts;
  bool smoothed = false;
  for (const auto& members : grouped_by(lines.size(), [&lines](std::size_t i) { return lines[i]->series; })) {
    SweepLines series;
    series.reserve(members.size());
    for (const std::size_t i : members) series.push_back(lines[i]);
    std::ranges::stable_sort(series, {}, [](const SweepLine* line) { return line->first->result->info.size_bytes; });
    if (std::ranges::adjacent_find(series, {}, line_size_text) != series.end()) return std::nullopt;
    std::vector<std::string> parts;
    for (const WinningRange& range : winning_ranges(series)) {
      parts.push_back(winning_range_text(range, series, sweep));
      for (const SweepLine* line : std::span(series).subspan(range.begin, range.end - range.begin)) {
        const auto loses = [line](std::size_t way) { return line->time_us(way) > line->time_us(winner_of(line)); };
        smoothed = smoothed || std::ranges::any_of(range.ways, loses);
      }
    }
    if (parts.size() > kMostRanges) return std::nullopt;
    texts.emplace_back(series.front()->series, fmt::to_string(fmt::join(parts, "; ")));
  }
  const std::string lead = smoothed ? "Fastest, or within noise of it" : "Fastest";
  if (std::ranges::all_of(texts, [&texts](const auto& one) { return one.second == texts.front().second; }))
    return std::vector{fmt::format("{}: {}.", lead, texts.front().second)};
  if (texts.size() > kMostSeries) return std::nullopt;
  std::vector<std::string> sentences;
  sentences.reserve(texts.size());
  for (const auto& [series, text] : texts) sentences.push_back(fmt::format("{} ({}): {}.", lead, series, text));
  return sentences;
}

/// The most that the winner gains over another way of each line, beyond noise.
template <class OtherOf>
std::optional<std::string> gain_text(const SweepLines& lines, const Sweep& sweep, const OtherOf& other_of) {
  constexpr double kLeastGain = 1.005;
  std::optional<std::string> text;
  double most = kLeastGain;
  const bool one_size = std::ranges::adjacent_find(lines, std::not_equal_to{}, line_size_text) == lines.end();
  for (const SweepLine* line : lines) {
    const auto other = std::invoke(other_of, *line);
    if (!other || is_level(*line, *other, winner_of(line))) continue;
    const double gain = line->time_us(*other) / line->time_us(winner_of(line));
    if (gain <= most) continue;
    most = gain;
    const std::string over = sweep.ways[*other].text();
    const std::string where =
        spaced(one_size ? "" : "at " + line_size_text(line), line->series.empty() ? "" : "(" + line->series + ")");
    text = lines.size() == 1 ? fmt::format("It is {:.2f}x as fast as {}.", gain, over)
                             : spaced(fmt::format("The largest gain is {:.2f}x over {}", gain, over), where) + ".";
  }
  return text;
}

std::vector<std::string> winner_texts(const Sweep& sweep) {
  SweepLines lines;
  for (const SweepLine& line : sweep.lines) {
    const auto rivals = std::ranges::count_if(line.cells, [](const Row* row) { return row != nullptr; });
    if (rivals > 1 && line.winner()) lines.push_back(&line);
  }
  if (std::ranges::none_of(lines, [](const SweepLine* line) { return line->runner_up().has_value(); })) return {};
  const auto is_even = [](const SweepLine* line) {
    for (std::size_t way = 0; way < line->cells.size(); ++way) {
      if (line->is_ranked(way) && !is_level(*line, way, winner_of(line))) return false;
    }
    return true;
  };
  if (std::ranges::all_of(lines, is_even)) return {"No way is clearly faster than another."};
  auto sentences = crossover_texts(lines, sweep).value_or(std::vector{wins_text(lines, sweep)});
  auto gain = gain_text(lines, sweep, &SweepLine::baseline);
  if (!gain) gain = gain_text(lines, sweep, &SweepLine::runner_up);
  if (gain) sentences.push_back(*gain);
  return sentences;
}

std::optional<std::string> unranked_text(const Sweep& sweep) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (std::size_t way = 0; sweep.has_rivals() && way < sweep.ways.size(); ++way) {
    const auto is_left_out = [way](const SweepLine& line) { return line.ran(way) && !line.is_ranked(way); };
    if (std::ranges::any_of(sweep.lines, is_left_out)) names.push_back(sweep.ways[way].text());
  }
  if (names.empty()) return std::nullopt;
  return fmt::format("Not ranked where the simulator has no model of a cost: {}.", first_few(names, kMostNamed));
}

}  // namespace

std::string WayName::family_text() const { return fmt::to_string(fmt::join(family, " ")); }

std::string WayName::text() const {
  std::string text = family_text();
  for (const std::string& option : options) text += " + " + option;
  return text;
}

double SweepLine::time_us(std::size_t way) const { return cells[way]->summary.value_or(Summary{}).time_us; }

std::optional<std::size_t> SweepLine::winner() const {
  std::optional<std::size_t> best;
  for (std::size_t way = 0; way < cells.size(); ++way) {
    if (is_ranked(way) && (!best || time_us(way) < time_us(*best))) best = way;
  }
  return best;
}

std::optional<std::size_t> SweepLine::runner_up() const {
  SweepLine others = *this;
  others.cells[winner().value_or(0)] = nullptr;
  return others.winner();
}

std::optional<std::size_t> SweepLine::baseline() const {
  std::optional<std::size_t> earliest;
  for (std::size_t way = 0; way < cells.size(); ++way) {
    if (!is_ranked(way)) continue;
    if (cells[way]->result->info.id == first->result->info.baseline) return way;
    if (!earliest) earliest = way;
  }
  return earliest;
}

Sweep sweep_of(std::span<const Row> rows, const Grid& labels) {
  RowGroups jobs = rows_by_job(rows);
  std::vector<std::size_t> job_of(rows.size());
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    for (const std::size_t row : jobs[job]) job_of[row] = job;
  }
  Grid of_jobs;
  std::vector<const Column*> of_ways;
  for (const Column& label : labels) {
    const auto varies = [&label](const auto& job) { return varies_in(label, job); };
    if (!describes_job(label) && std::ranges::any_of(jobs, varies)) {
      of_ways.push_back(&label);
    } else {
      of_jobs.push_back(label);
    }
  }
  Sweep sweep;
  const bool is_named =
      jobs.size() < rows.size() && (fill_cells(rows, jobs, way_names(rows, of_ways, job_of, false), sweep) ||
                                    fill_cells(rows, jobs, way_names(rows, of_ways, job_of, true), sweep));
  if (!is_named) {
    jobs = grouped_by(rows.size(), std::identity{});
    fill_cells(rows, jobs, std::vector<WayName>(rows.size()), sweep);
    of_jobs = labels;
  }
  label_lines(jobs, std::move(of_jobs), sweep);
  return sweep;
}

bool are_rival_tests(std::span<const Row> a, std::span<const Row> b) {
  if (!std::ranges::all_of(a, is_collective) || !std::ranges::all_of(b, is_collective)) return false;
  const auto key_of = [](const Row& row) { return planner::job_key(row.result->info, Sameness::circumstances); };
  std::set<std::string> jobs;
  std::ranges::transform(a, std::inserter(jobs, jobs.end()), key_of);
  const auto shared = std::ranges::count_if(b, [&](const Row& row) { return jobs.contains(key_of(row)); });
  return 2 * shared > std::ssize(b);
}

std::vector<std::string> sweep_answers(const Sweep& sweep) {
  std::vector<std::string> sentences = winner_texts(sweep);
  if (const auto unranked = unranked_text(sweep)) sentences.push_back(*unranked);
  return sentences;
}

}  // namespace xferlab::reporter
