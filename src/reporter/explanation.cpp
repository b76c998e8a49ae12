#include "reporter/explanation.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "analysis/outcome.hpp"
#include "base/text.hpp"
#include "reporter/json.hpp"
#include "reporter/machine_map.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

constexpr std::size_t kBusiestShown = 6;
constexpr std::size_t kStepsShown = 12;
constexpr std::size_t kWidestQueue = 40;  // the name of a queue lists all of its routes

struct Explained {
  const CaseResult* result = nullptr;
  std::optional<Summary> summary;
  machine::Traffic traffic;
  std::optional<PartTimes> parts;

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

constexpr double kAtItsLimit = 0.85;

/// Of a case whose busiest parts are busy nearly all of the time.
std::string limit_of(const Explained& own, const Summary& summary, const machine::Fabric& fabric) {
  const auto& loads = own.traffic.loads;
  const auto busiest = machine::equally_busy(loads, fabric);
  std::vector<std::string> names;
  names.reserve(busiest.size());
  for (const auto& load : busiest) names.push_back(fabric.name(load.hop, load.both_ways));
  const auto is_alike = [&](const machine::PartLoad& load) {
    return fabric.part(load.hop).kind == fabric.part(loads.front().hop).kind;
  };
  std::string text = "It is limited by " + first_few(names, 2, " and ") + ".";
  if (busiest.size() > 2 && std::cmp_equal(std::ranges::count_if(loads, is_alike), busiest.size())) {
    text = fmt::format("All of its {} are equally busy, and they limit it.", machine::name_of_parts(busiest, fabric));
  } else if (busiest.size() > 2) {
    text = fmt::format("It is limited by {} that are equally busy: {}.", machine::name_of_parts(busiest, fabric),
                       first_few(names, 2));
  }
  if (summary.of_bound >= kAtItsLimit) return text + " No other schedule on these links can be much faster.";
  text += fmt::format(" Only a schedule that loads {} less can be much faster", busiest.size() > 1 ? "them" : "that");
  const auto& bound_us = own.result->info.ceiling.bound_us;
  return text + (bound_us ? fmt::format("; the work itself needs {} us.", figure_text(*bound_us)) : ".");
}

/// The share of the copies' time that the whole does not take on top of its compute. Nothing if noise would decide it.
std::optional<double> hidden_share(const PartTimes& parts, const Summary& whole) {
  constexpr double kWidestDoubt = 0.25;
  const double margin_us = parts.margin_us + whole.time_us * whole.margin.value_or(0);
  const double excess_us = std::max(parts.copies_us, parts.compute_us) - whole.time_us;  // which should be none
  if (std::max(margin_us, excess_us) > kWidestDoubt * parts.copies_us) return std::nullopt;
  return std::clamp((parts.copies_us + parts.compute_us - whole.time_us) / parts.copies_us, 0.0, 1.0);
}

std::string overlap_of(const PartTimes& parts, const Summary& whole) {
  const auto share = hidden_share(parts, whole);
  return fmt::format("{} Alone, the copies take {} us and the compute {} us.",
                     share ? fmt::format("{:.0f}% of the copying is hidden behind compute.", 100 * *share)
                           : "The times vary too much to say how much of the copying is hidden; try more rounds.",
                     figure_text(parts.copies_us), figure_text(parts.compute_us));
}

/// Says where to look.
std::string diagnosis_of(const Explained& own, const Summary& summary, const machine::Fabric& fabric) {
  const Ceiling& ceiling = own.result->info.ceiling;
  const double moving = own.time_of(Activity::moving);
  const double waiting = own.time_of(Activity::waiting);
  const double submitting = own.time_of(Activity::submitting);
  if (!ceiling.absence.empty()) return "It did not cross the links that it should have: " + ceiling.absence + ".";
  const CaseInfo& info = own.result->info;
  if (summary.latency_ns)
    return fmt::format("Each load waits for the one before, and takes {:.0f} ns. No part is kept busy.",
                       *summary.latency_ns);
  if (own.parts) return overlap_of(*own.parts, summary);
  if (own.time_of(Activity::computing) > std::max({moving, waiting, submitting}))
    return "Most of its time goes on compute.";
  if (summary.of_bottleneck >= kAtItsLimit && !own.traffic.loads.empty()) return limit_of(own, summary, fabric);
  const auto has_end = [&info](const auto& test) {
    return std::ranges::any_of(info.traits.sources.all(), test) ||
           std::ranges::any_of(info.traits.destinations.all(), test);
  };
  if (has_end([](const Place& end) { return end.memory == MemoryKind::pageable; }) &&
      has_end([](const Place& end) { return end.device.is_gpu(); }))
    return "Pageable memory has to pass through a pinned buffer. Try pinned memory, or else engine staged, with more "
           "workers if need be; for a profile, 'tune' says what either would save.";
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
    std::string where = trace.tracks[span.track].short_name;
    if (!verbose && where.size() > kWidestQueue) where = where.substr(0, kWidestQueue - 3) + "...";
    add_row(grid, {name_of(activity), fmt::format("{:.2f}", (span.begin - path.front().span.begin).count()),
                   fmt::format("{:.2f}", (span.end - span.begin).count()), where, span.name});
  }
  return grid;
}

/// Many parts that are equally busy share a row, so that the first does not take the blame or hide the others.
Grid parts_grid(std::span<const machine::PartLoad> loads, const machine::Fabric& fabric, double time_us, bool verbose) {
  Grid grid = headed_grid({"busiest parts", ">carries", ">healthy GB/s", ">busy_us", ">share"});
  while (!loads.empty() && (verbose || grid.front().cells.size() < kBusiestShown)) {
    const auto alike = machine::equally_busy(loads, fabric);
    const bool shares_row = !verbose && alike.size() > 2;
    const machine::PartLoad& load = loads.front();
    const auto fields = load_fields(load, fabric, time_us);
    const std::string name = to_string(fields[0].value);
    add_row(grid,
            {shares_row ? fmt::format("each of {}, such as {}", machine::name_of_parts(alike, fabric), name) : name,
             format_rough_size(load.bytes), figure_text(fields[2].value), figure_text(fields[3].value),
             load.busy_us ? fmt::format("{:.0f}%", 100 * *load.busy_us / time_us) : "-"});
    loads = loads.subspan(shares_row ? alike.size() : 1);
  }
  return grid;
}

Section explained_section(const Explained& own, const machine::Fabric& fabric, Format format, bool verbose) {
  const CaseInfo& info = own.result->info;
  if (!own.summary) return {info.id, name_of(info.status), {}, {info.reason}};
  const double time_us = own.summary->time_us;
  Section section{info.id, headline_of(*own.summary), {}, {}};
  section.answers =
      wrapped({diagnosis_of(own, *own.summary, fabric)}, format == Format::table ? kScreenWidth - 2 : kUnlimited);
  if (own.summary->of_bound && info.ceiling.absence.empty())
    section.subtitle += fmt::format(", {:.0f}% of its bound", 100 * *own.summary->of_bound);
  if (!own.traffic.loads.empty()) section.grids.push_back(parts_grid(own.traffic.loads, fabric, time_us, verbose));
  section.grids.push_back(path_grid(own.result->trace, verbose));
  const double computing = own.time_of(Activity::computing);
  section.notes.push_back(fmt::format(
      "In one watched run, which watching slows, the path has {:.2f} us of submitting, {:.2f} of waiting{} "
      "and {:.2f} of moving.",
      own.time_of(Activity::submitting), own.time_of(Activity::waiting),
      computing != 0 ? fmt::format(", {:.2f} of computing", computing) : "", own.time_of(Activity::moving)));
  for (const auto& note : info.notes) {
    if (verbose || !is_detail(note.kind)) section.notes.push_back("Note: " + note.text);
  }
  if (format == Format::html) section.figures.emplace_back(machine_map(fabric, own.traffic, time_us));
  return section;
}

parser::Json explained_json(const Explained& own, const machine::Fabric& fabric, bool simulated) {
  parser::Json object = parser::fields_json(row_fields({own.result, own.summary, {}, simulated}));
  if (!own.summary) return object;
  object["explanation"] = diagnosis_of(own, *own.summary, fabric);
  if (own.parts) {
    object["copies_alone_us"] = own.parts->copies_us;
    object["compute_alone_us"] = own.parts->compute_us;
    object["hidden_share"] = parser::fields_json({{"share", or_empty(hidden_share(*own.parts, *own.summary))}}).front();
  }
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
                               const std::map<std::string, PartTimes>& parts, const machine::Fabric& fabric,
                               Format format, bool verbose) {
  Page page = machine_page(results.machine);
  parser::Json document{{"machine", parser::machine_json(results.machine)}, {"cases", parser::Json::array()}};
  for (const CaseResult& result : results.cases) {
    const auto planned =
        std::ranges::find(cases, result.info.id, [](const planner::PlannedCase& one) { return one.info.id; });
    const auto times = parts.find(result.info.id);
    const Explained own{&result, analysis::summarise(result),
                        machine::traffic_of(planned->program(), fabric, machine::Links::present),
                        times != parts.end() ? std::optional(times->second) : std::nullopt};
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
