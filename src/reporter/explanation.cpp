#include "reporter/explanation.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "analysis/outcome.hpp"
#include "base/text.hpp"
#include "reporter/json.hpp"
#include "reporter/machine_map.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

constexpr std::size_t kBusiestShown = 6;
constexpr std::size_t kStepsShown = 12;

struct Explained {
  const CaseResult* result = nullptr;
  std::optional<Summary> summary;
  machine::Traffic traffic;

  [[nodiscard]] double time_of(Activity activity) const {
    Micros total{};
    for (const auto& [own, span] : result->trace.critical_path)
      total += own == activity ? span.end - span.begin : Micros(0);
    return total.count();
  }
};

std::vector<Field> load_fields(const machine::PartLoad& load, const machine::Fabric& fabric, double time_us) {
  const auto bytes = static_cast<double>(load.bytes);
  return {{"part", fabric.name(load.hop, load.both_ways)},
          {"bytes", load.bytes},
          {"healthy_gb_per_s", load.busy_us ? Value(analysis::gb_per_s(bytes, *load.busy_us)) : Value()},
          {"busy_us", or_empty(load.busy_us)},
          {"share", load.busy_us ? Value(*load.busy_us / time_us) : Value()}};
}

/// One sentence that says where to look.
std::string diagnosis_of(const Explained& own, const Summary& summary) {
  constexpr double kAtItsLimit = 0.85;
  const Ceiling& ceiling = own.result->info.ceiling;
  const double moving = own.time_of(Activity::moving);
  const double waiting = own.time_of(Activity::waiting);
  const double submitting = own.time_of(Activity::submitting);
  if (!ceiling.absence.empty()) return "It did not cross the links that it should have: " + ceiling.absence + ".";
  const CaseInfo& info = own.result->info;
  if (summary.latency_ns)
    return fmt::format("Each load waits for the one before, and takes {:.0f} ns. No part is kept busy.",
                       *summary.latency_ns);
  if (summary.of_bound >= kAtItsLimit)
    return fmt::format("It is limited by {}. Only a schedule that loads that less can be much faster.",
                       ceiling.bottleneck.value_or(""));
  const auto has_end = [&info](const auto& test) {
    return std::ranges::any_of(info.traits.sources.all(), test) ||
           std::ranges::any_of(info.traits.destinations.all(), test);
  };
  if (has_end([](const Place& end) { return end.memory == MemoryKind::pageable; }) &&
      has_end([](const Place& end) { return end.device.is_gpu(); }))
    return "The runtime copies pageable memory through a buffer of its own. Try pinned memory; for a profile, 'tune' "
           "says what that would save.";
  if (submitting > std::max(moving, waiting))
    return "Most of its time goes on the host's submitting. Try fewer queues or workers, or prelaunch or another "
           "engine where there is one; 'tune' tries them.";
  if (waiting > moving) return "Most of its time goes on waits and signals. Try fewer steps, or larger ones.";
  if (const Value workers = own.result->info.column("workers"); std::holds_alternative<std::uint64_t>(workers))
    return fmt::format(
        "Most of its time goes on copies by {} each, which may be too few. Try more, or 'workers: auto'.",
        counted(std::get<std::uint64_t>(workers), "worker"));
  if (!ceiling.us)
    return "Most of its time goes on moving bytes. Whether that is normal is unknown, since a part that could limit it "
           "has no known rate.";
  return "Most of its time goes on copies, and yet no part is kept busy. Small copies have fixed costs, and copies in "
         "a row leave links idle; if neither applies, run 'healthcheck'.";
}

Grid path_grid(const Trace& trace, bool verbose) {
  Grid grid = headed_grid({"critical path", ">from_us", ">for_us", "where", "what"});
  const auto& path = trace.critical_path;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto& [activity, span] = path[i];
    if (!verbose && i >= kStepsShown - 3 && i + 3 < path.size()) {
      if (i == kStepsShown - 3)
        add_row(grid, {"...", "", "", "", fmt::format("{} more with --verbose", path.size() - kStepsShown)});
      continue;
    }
    add_row(grid,
            {name_of(activity), fmt::format("{:.2f}", (span.begin - path.front().span.begin).count()),
             fmt::format("{:.2f}", (span.end - span.begin).count()), trace.tracks[span.track].short_name, span.name});
  }
  return grid;
}

Section explained_section(const Explained& own, const machine::Fabric& fabric, Format format, bool verbose) {
  const CaseInfo& info = own.result->info;
  if (!own.summary) return {info.id, name_of(info.status), {}, {info.reason}};
  const double time_us = own.summary->time_us;
  Section section{info.id,
                  own.summary->latency_ns
                      ? figure_text(*own.summary->latency_ns) + " ns for a load"
                      : fmt::format("{} us, {} GB/s", figure_text(time_us), figure_text(own.summary->gb_per_s)),
                  {},
                  {diagnosis_of(own, *own.summary)}};
  if (own.summary->of_bound && info.ceiling.absence.empty())
    section.subtitle += fmt::format(", {:.0f}% of its bound", 100 * *own.summary->of_bound);
  Grid parts = headed_grid({"busiest parts", ">carries", ">healthy GB/s", ">busy_us", ">share"});
  for (const machine::PartLoad& load :
       std::span(own.traffic.loads).first(std::min(own.traffic.loads.size(), verbose ? kUnlimited : kBusiestShown))) {
    const auto fields = load_fields(load, fabric, time_us);
    add_row(parts,
            {to_string(fields[0].value), format_rough_size(load.bytes), figure_text(fields[2].value),
             figure_text(fields[3].value), load.busy_us ? fmt::format("{:.0f}%", 100 * *load.busy_us / time_us) : "-"});
  }
  if (!own.traffic.loads.empty()) section.grids.push_back(std::move(parts));
  section.grids.push_back(path_grid(own.result->trace, verbose));
  section.notes.push_back(
      fmt::format("In one watched run, which watching slows, the path has {:.2f} us of submitting, {:.2f} of waiting "
                  "and {:.2f} of moving.",
                  own.time_of(Activity::submitting), own.time_of(Activity::waiting), own.time_of(Activity::moving)));
  for (const auto& note : info.notes) section.notes.push_back("Note: " + note.text);
  if (format == Format::html) section.figures.emplace_back(machine_map(fabric, own.traffic, time_us));
  return section;
}

parser::Json explained_json(const Explained& own, const machine::Fabric& fabric, bool simulated) {
  parser::Json object = parser::fields_json(row_fields({own.result, own.summary, {}, simulated}));
  if (!own.summary) return object;
  object["explanation"] = diagnosis_of(own, *own.summary);
  for (const auto& [activity, word] : keywords(Activity{})) object[std::string(word) + "_us"] = own.time_of(activity);
  for (const machine::PartLoad& load : own.traffic.loads)
    object["parts"].push_back(parser::fields_json(load_fields(load, fabric, own.summary->time_us)));
  const Trace& trace = own.result->trace;
  for (const auto& [activity, span] : trace.critical_path)
    object["critical_path"].push_back({{"activity", name_of(activity)},
                                       {"begin_us", span.begin.count()},
                                       {"end_us", span.end.count()},
                                       {"where", trace.tracks[span.track].name},
                                       {"what", span.name}});
  return object;
}

}  // namespace

std::string format_explanation(const Results& results, std::span<const planner::PlannedCase> cases,
                               const machine::Fabric& fabric, Format format, bool verbose) {
  Page page = machine_page(results.machine);
  parser::Json document{{"machine", parser::machine_json(results.machine)}, {"cases", parser::Json::array()}};
  for (const CaseResult& result : results.cases) {
    const auto planned =
        std::ranges::find(cases, result.info.id, [](const planner::PlannedCase& one) { return one.info.id; });
    const Explained own{&result, analysis::summarise(result),
                        machine::traffic_of(planned->program(), fabric, machine::Links::present)};
    if (format == Format::json) {
      document["cases"].push_back(explained_json(own, fabric, results.machine.simulated));
    } else {
      page.sections.push_back(explained_section(own, fabric, format, verbose));
    }
  }
  page.footer.emplace_back(
      "Commands that pass between two looks of the host share a step, which counts as moving if any of them does.");
  return format == Format::json ? json_text(document) : draw_page(page, format);
}

}  // namespace xferlab::reporter
