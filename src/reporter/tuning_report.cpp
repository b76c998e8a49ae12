#include "reporter/tuning_report.hpp"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>
#include <chrono>
#include <set>
#include <span>

#include "parser/tuned_copies.hpp"
#include "reporter/csv.hpp"
#include "reporter/description_writer.hpp"
#include "reporter/json.hpp"
#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

using TunedSizes = std::span<const measure::TunedSize>;

std::optional<double> lead_of(const measure::TunedSize& tuned) {
  return tuned.runner_up ? std::optional(tuned.runner_up->cost_us() / tuned.winner.cost_us() - 1) : std::nullopt;
}

std::optional<double> gain_of(const measure::TunedSize& tuned) {
  return tuned.given ? std::optional(tuned.given->cost_us() / tuned.winner.cost_us()) : std::nullopt;
}

std::string title_of(const measure::TunedTest& test) {
  return test.test + (test.variant.empty() ? "" : "/" + test.variant);
}

std::string size_text(const measure::TunedSize& tuned) { return format_size(tuned.winner.info.size_bytes); }

/// "4KiB", or "4KiB to 1MiB".
std::string range_text(TunedSizes sizes) {
  return size_text(sizes.front()) + (sizes.size() == 1 ? "" : " to " + size_text(sizes.back()));
}

/// The stretches of neighbouring sizes that agree in something.
template <class Property>
std::vector<TunedSizes> ranges_by(TunedSizes sizes, const Property& property_of) {
  std::vector<TunedSizes> ranges;
  while (!sizes.empty()) {
    std::size_t count = 1;
    while (count < sizes.size() && property_of(sizes[count]) == property_of(sizes.front())) ++count;
    ranges.push_back(sizes.first(count));
    sizes = sizes.subspan(count);
  }
  return ranges;
}

/// Those that move the time of the winner or of the runner-up, and so may decide between them.
std::set<std::string> deciding_assumptions(const measure::TunedSize& tuned) {
  std::set<std::string> costs = tuned.winner.assumed_costs;
  if (tuned.runner_up) costs.insert(tuned.runner_up->assumed_costs.begin(), tuned.runner_up->assumed_costs.end());
  return costs;
}

/// Empty if no choice of the test rests on any.
std::string assumptions_text(const measure::TunedTest& test) {
  std::set<std::string> costs;
  std::vector<std::string> ranges;
  const auto rests_on_any = [](const measure::TunedSize& tuned) { return !deciding_assumptions(tuned).empty(); };
  for (const TunedSizes range : ranges_by(test.sizes, rests_on_any)) {
    if (rests_on_any(range.front())) ranges.push_back(range_text(range));
    for (const measure::TunedSize& tuned : range) costs.merge(deciding_assumptions(tuned));
  }
  if (costs.empty()) return {};
  return fmt::format("At {} the choice rests on assumed costs: {}", fmt::join(ranges, " and "), fmt::join(costs, ", "));
}

std::vector<Field> effort_fields(const measure::Effort& effort) {
  using Seconds = std::chrono::duration<double>;
  return {{"choices_timed", effort.timed},
          {"choices_skipped", effort.skipped},
          {"search_rounds", effort.rounds},
          {"search_runs", effort.runs},
          {"search_s", Seconds(effort.spent).count()},
          {"search_running_s", Seconds(effort.running).count()}};
}

std::vector<Field> winner_record(const measure::TunedTest& test, const measure::TunedSize& tuned, bool simulated) {
  const measure::Score& winner = tuned.winner;
  std::vector<Field> record{{"test", test.test},
                            {"variant", test.variant},
                            {"size_bytes", winner.info.size_bytes},
                            {"executor", winner.info.executor},
                            {"engine", winner.info.engine},
                            {"prelaunch", winner.info.prelaunch},
                            {"simulated", simulated},
                            {"settings", winner.label},
                            {"time_us", winner.time_us},
                            {"gb_per_s", winner.gb_per_s},
                            {"runner_up", tuned.runner_up ? tuned.runner_up->label : ""},
                            {"lead", or_empty(lead_of(tuned))},
                            {"cases", winner.cases},
                            {"floor_us", tuned.floor ? Value(tuned.floor->us) : Value()},
                            {"of_floor", tuned.floor ? Value(tuned.floor->us / winner.time_us) : Value()},
                            {"given", tuned.given ? tuned.given->label : ""},
                            {"given_us", tuned.given ? Value(tuned.given->time_us) : Value()},
                            {"gain", or_empty(gain_of(tuned))},
                            {"load_slowdown", or_empty(winner.load_slowdown)},
                            {"assumed_costs", fmt::format("{}", fmt::join(deciding_assumptions(tuned), " "))}};
  measure::Effort all;
  for (const auto& [engine, effort] : tuned.efforts) all += effort;
  std::ranges::move(effort_fields(all), std::back_inserter(record));
  return record;
}

parser::Json engines_json(const measure::TunedSize& tuned) {
  parser::Json engines = parser::Json::array();
  for (const auto& [engine, best] : tuned.engine_bests) {
    std::vector<Field> fields{{"engine", engine},
                              {"settings", best.label},
                              {"time_us", best.time_us},
                              {"load_slowdown", or_empty(best.load_slowdown)}};
    if (const auto effort = tuned.efforts.find(engine); effort != tuned.efforts.end())
      std::ranges::move(effort_fields(effort->second), std::back_inserter(fields));
    engines.push_back(parser::fields_json(fields));
  }
  return engines;
}

/// A column of times, and a line of the charts: the best of an engine or, with none, the description as it was given.
struct Rival {
  std::optional<std::string> engine;

  [[nodiscard]] std::string name() const { return engine.value_or("as given"); }
  /// Null where it has no figure.
  [[nodiscard]] const measure::Score* at(const measure::TunedSize& tuned) const {
    if (!engine) return tuned.given ? &*tuned.given : nullptr;
    const auto found = tuned.engine_bests.find(*engine);
    return found == tuned.engine_bests.end() ? nullptr : &found->second;
  }
};

std::vector<Rival> rivals_of(const measure::TunedTest& test) {
  std::set<std::string> engines;
  for (const auto& tuned : test.sizes) {
    for (const auto& [engine, best] : tuned.engine_bests) engines.insert(engine);
  }
  std::vector<Rival> rivals;
  rivals.reserve(engines.size() + 1);
  for (const std::string& engine : engines) rivals.push_back({engine});
  if (std::ranges::any_of(test.sizes, [](const measure::TunedSize& one) { return one.given.has_value(); }))
    rivals.emplace_back();
  return rivals;
}

bool is_under_load(const measure::TunedTest& test) {
  return std::ranges::any_of(test.sizes,
                             [](const measure::TunedSize& one) { return one.winner.load_slowdown.has_value(); });
}

std::vector<Figure> engine_charts(const measure::TunedTest& test) {
  const std::string figure = is_under_load(test) ? "time_us times the load's slowdown" : "time_us";
  LineChart shares{"The best of each engine: its speed over the winner's", false, {}};
  LineChart times{"The best of each engine: " + figure, true, {}};
  BarChart bars{times.title, {figure}, {}};
  for (const Rival& rival : rivals_of(test)) {
    Series& share = shares.series.emplace_back();
    Series& time = times.series.emplace_back();
    share.name = time.name = rival.name();
    for (const auto& tuned : test.sizes) {
      const measure::Score* score = rival.at(tuned);
      if (score == nullptr) continue;
      share.points.emplace_back(tuned.winner.info.size_bytes, tuned.winner.cost_us() / score->cost_us());
      time.points.emplace_back(tuned.winner.info.size_bytes, score->cost_us());
      bars.bars.push_back({rival.name(), {score->cost_us()}});
    }
  }
  if (test.sizes.size() == 1) return {bars};
  return {shares, times};
}

std::string times_as_fast(double gain) {
  return gain < 10 ? fmt::format("{:.2f}x", gain) : fmt::format("{:.0f}x", gain);
}

/// Which engine wins where, and what tuning has gained.
std::string answer_of(const measure::TunedTest& test) {
  const auto is_as_given = [](const measure::TunedSize& one) {
    return one.given && one.given->label == one.winner.label;
  };
  if (std::ranges::none_of(test.sizes, [](const measure::TunedSize& one) { return one.winner.info.is_modelled(); }))
    return "no choice is ranked, since the simulator has no model of a cost that may decide between them";
  if (std::ranges::all_of(test.sizes, is_as_given))
    return "keep the description as given, since no choice is clearly faster";
  const auto ranges = ranges_by(test.sizes, [](const measure::TunedSize& one) { return one.winner.info.engine; });
  constexpr std::size_t kMostRanges = 3;
  std::string text = ranges.size() > kMostRanges ? "the best engine changes with the size" : "";
  for (std::size_t i = 0; i < ranges.size() && ranges.size() <= kMostRanges; ++i) {
    const std::string& engine = ranges[i].front().winner.info.engine;
    text += i == 0 ? engine + " wins" : fmt::format(", {} from {}", engine, size_text(ranges[i].front()));
    if (i == 0 && ranges.size() > 1) text += " to " + size_text(ranges[i].back());
  }
  const measure::TunedSize& most = *std::ranges::max_element(test.sizes, {}, gain_of);
  const std::optional<double> gain = gain_of(most);
  if (!gain) return text;
  if (*gain <= 1 + measure::kTieMargin) return text + ", but only ties with the description as given";
  if (test.sizes.size() == 1)
    return fmt::format("{}; tuning gains {} over the description as given", text, times_as_fast(*gain));
  return fmt::format("{}; tuning gains up to {} over the description as given, at {}", text, times_as_fast(*gain),
                     size_text(most));
}

Grid winners_grid(const measure::TunedTest& test) {
  Grid grid = headed_grid({">from", ">to", "use"});
  for (const TunedSizes range : ranges_by(test.sizes, [](const measure::TunedSize& one) { return one.winner.label; }))
    add_row(grid, {size_text(range.front()), size_text(range.back()), range.front().winner.label});
  return grid;
}

std::string time_cell(const measure::Score& score) {
  return figure_text(score.time_us) + (score.load_slowdown ? fmt::format(" x {:.2f}", *score.load_slowdown) : "");
}

/// What the lead is over: an engine that has a column, or another way on the winner's engine, with its time.
std::string runner_up_cell(const measure::TunedSize& tuned) {
  if (!tuned.runner_up) return "-";
  const CaseInfo& own = tuned.runner_up->info;
  const CaseInfo& winner = tuned.winner.info;
  if (own.engine != winner.engine) return own.engine;
  const std::string way = own.executor != winner.executor ? own.executor : name_of(own.traits.algorithm);
  return fmt::format("{} {} at {}", own.engine, way, time_cell(*tuned.runner_up));
}

Grid times_grid(const measure::TunedTest& test, std::vector<std::string>& notes) {
  const std::vector<Rival> rivals = rivals_of(test);
  const measure::Score& first = test.sizes.front().winner;
  const bool shows_busbw = first.busbw_gb_per_s && first.info.traits.pattern != Pattern::p2p;
  std::vector<std::string> headings{">size"};
  for (const Rival& rival : rivals) headings.push_back('>' + rival.name() + (rival.engine ? " " : ""));
  headings.insert(headings.end(), {">gain", shows_busbw ? ">busbw" : ">GB/s", ">lead", "runner-up", ""});
  Grid grid = headed_grid(headings);
  const auto holds_everywhere = [&test](const Note& note) {
    return std::ranges::all_of(test.sizes, [&note](const measure::TunedSize& one) {
      return std::ranges::count(one.winner.info.notes, note) != 0;
    });
  };
  for (const Note& note : first.info.notes) {
    if (holds_everywhere(note)) notes.push_back("Note: " + note.text);
  }
  Footnotes footnotes(notes);
  for (const auto& tuned : test.sizes) {
    const measure::Score& winner = tuned.winner;
    std::vector<std::string> cells{size_text(tuned)};
    for (const Rival& rival : rivals) {
      const measure::Score* score = rival.at(tuned);
      std::string& cell = cells.emplace_back(score != nullptr ? time_cell(*score) : "-");
      if (rival.engine) cell += rival.engine == winner.info.engine && winner.info.is_modelled() ? '*' : ' ';
    }
    const auto gain = gain_of(tuned);
    const auto lead = lead_of(tuned);
    cells.push_back(gain ? times_as_fast(*gain) : "-");
    cells.push_back(figure_text(shows_busbw ? or_empty(winner.busbw_gb_per_s) : Value(winner.gb_per_s)));
    cells.emplace_back("-");
    if (lead) cells.back() = *lead <= measure::kTieMargin ? "tie" : fmt::format("{:+.1f}%", *lead * 100);
    cells.push_back(runner_up_cell(tuned));
    std::vector<std::string> marks;
    for (const Note& note : winner.info.notes) {
      if (!holds_everywhere(note)) marks.push_back(footnotes.mark(note.text));
    }
    cells.push_back(fmt::format("{}", fmt::join(marks, " ")));
    add_row(grid, std::move(cells));
  }
  return grid;
}

/// The settings behind each column of times.
Grid rivals_grid(const measure::TunedTest& test) {
  Grid grid = headed_grid({"best of", ">from", ">to", "settings"});
  for (const Rival& rival : rivals_of(test)) {
    const auto label_of = [&rival](const measure::TunedSize& tuned) {
      return rival.at(tuned) != nullptr ? rival.at(tuned)->label : "-";
    };
    for (const TunedSizes range : ranges_by(test.sizes, label_of))
      add_row(grid, {rival.name(), size_text(range.front()), size_text(range.back()), label_of(range.front())});
  }
  return grid;
}

Section test_section(const measure::TunedTest& test, Format format) {
  Section section{title_of(test), answer_of(test), {}, {}, engine_charts(test)};
  section.grids = {winners_grid(test), times_grid(test, section.notes)};
  if (format != Format::table || test.sizes.size() == 1) section.grids.push_back(rivals_grid(test));
  if (is_under_load(test))
    section.notes.emplace_back("Each time is followed by the load's slowdown, and the least product of the two wins");
  if (std::string text = assumptions_text(test); !text.empty()) section.notes.push_back(std::move(text));
  if (const auto& last = test.sizes.back(); last.floor) {
    section.notes.push_back(fmt::format(
        "At {} any schedule on that engine needs {} us for {}; the winner takes {:.0f}% more", format_size(last.size),
        figure_text(last.floor->us), last.floor->cause, 100 * (last.winner.time_us / last.floor->us - 1)));
  }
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
    return analysis::Outcome{analysis::ExitCode::regression, false, "the winners miss their expectations: " + culprit};
  return analysis::Outcome{analysis::exit_code_of(failures), false,
                           fmt::format("candidates of {} failed, and the tuned description misses its expectations: {}",
                                       (*broken)->test, culprit)};
}

Page tuning_page(const measure::Tuning& tuning, Format format) {
  Page page = machine_page(tuning.machine);
  page.outcome = tuning_outcome(tuning);
  for (const auto& test : tuning.tests) page.sections.push_back(test_section(test, format));
  add_findings(tuning.findings, format, page);
  for (const auto& omission : tuning.skipped) page.footer.push_back(omission.text());
  for (const auto& failure : tuning.failures)
    page.footer.push_back(
        fmt::format("{}: {}: {}", failure.info.id, name_of(failure.info.status), failure.info.reason));
  if (tuning.interrupted) page.footer.emplace_back("Interrupted before the remaining sizes.");
  const auto has_prelaunch = [](const measure::TunedTest& test) {
    return std::ranges::any_of(test.sizes, [](const measure::TunedSize& tuned) { return tuned.winner.info.prelaunch; });
  };
  if (!tuning.tests.empty()) {
    page.footer.emplace_back(
        "Times are each engine's best, in us. * marks the winner, and the runner-up has another executor, engine or "
        "algorithm.");
  }
  if (std::ranges::any_of(tuning.tests, has_prelaunch))
    page.footer.emplace_back("A prelaunched time leaves out the submission; --set prelaunch=false tunes without it.");
  if (!tuning.tests.empty()) page.footer.emplace_back("--output FILE.yaml writes the winners as a description.");
  return page;
}

/// What a reader of the tuned description must know.
std::vector<std::string> provenance_of(const measure::Tuning& tuning) {
  std::vector<std::string> lines{"Tuned on: " + machine_line(tuning.machine)};
  if (tuning.interrupted) lines.emplace_back("Interrupted: sizes that no rule covers are not tuned");
  for (const auto& test : tuning.tests) {
    if (const std::string text = assumptions_text(test); !text.empty()) lines.push_back(title_of(test) + ": " + text);
  }
  return lines;
}

parser::Json tuned_document(const measure::Tuning& tuning) {
  parser::Json document = description_json(tuning.description);
  document[parser::kTunedKey] = parser::tuned_copies_json(tuning.copies);
  return document;
}

std::string tuned_description_yaml(const measure::Tuning& tuning) {
  if (tuning.tests.empty()) return "# Nothing was tuned.\n";
  std::string text;
  for (const std::string& line : provenance_of(tuning)) text += "# " + printable(line) + '\n';
  return text + yaml_text(tuned_document(tuning));
}

std::string winners_csv(const measure::Tuning& tuning) {
  std::vector<std::vector<Field>> records;
  for (const auto& test : tuning.tests) {
    for (const auto& tuned : test.sizes) records.push_back(winner_record(test, tuned, tuning.machine.simulated));
  }
  return csv_table(records);
}

}  // namespace

std::string tuned_description_json(const measure::Tuning& tuning) {
  parser::Json document{{"summary", fmt::format("{}", fmt::join(provenance_of(tuning), ". "))}};
  document.update(tuned_document(tuning));
  return json_text(document);
}

std::string format_tuning(const measure::Tuning& tuning, Format format) {
  if (format == Format::yaml) return tuned_description_yaml(tuning);
  if (format == Format::csv) return winners_csv(tuning);
  if (format != Format::json) return draw_page(tuning_page(tuning, format), format);
  parser::Json document{{"machine", parser::machine_json(tuning.machine)},
                        {"skipped", parser::omissions_json(tuning.skipped)},
                        {"interrupted", tuning.interrupted},
                        {"findings", parser::findings_json(tuning.findings)},
                        {"failures", parser::Json::array()},
                        {"cases", parser::Json::array()}};
  for (const auto& failure : tuning.failures)
    document["failures"].push_back(parser::fields_json(identity_fields(failure.info, tuning.machine.simulated)));
  for (const auto& test : tuning.tests) {
    for (const auto& tuned : test.sizes) {
      parser::Json record = parser::fields_json(winner_record(test, tuned, tuning.machine.simulated));
      record["engines"] = engines_json(tuned);
      document["cases"].push_back(std::move(record));
    }
  }
  return json_text(document);
}

}  // namespace xferlab::reporter
