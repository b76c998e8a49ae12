#include "reporter/results_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "reporter/rows.hpp"

namespace xferlab::reporter {
namespace {

constexpr std::size_t kSeriesInAChart = 14;

/// Calls visit(line, way) for each case that ran.
template <class Visit>
void for_each_measured(const Sweep& sweep, const Visit& visit) {
  for (std::size_t way = 0; way < sweep.ways.size(); ++way) {
    for (const SweepLine& line : sweep.lines) {
      if (line.ran(way)) visit(line, way);
    }
  }
}

std::string case_name(const Sweep& sweep, const SweepLine& line, std::size_t way) {
  const std::string own = sweep.ways[way].text();
  return line.series + (line.series.empty() || own.empty() ? "" : ": ") + own;
}

struct Quantity {
  std::string title;
  std::function<std::optional<double>(const SweepLine&, std::size_t way)> of;
  bool logarithmic = false;
  bool is_rate = false;  // so that it has a bound
};

auto from_column(std::string_view name) {
  return [column = find_column(name)](const SweepLine& line, std::size_t way) {
    return as_number(column->get(*line.cells[way]));
  };
}

/// The curves of one quantity for jobs that share a chart.
struct Curves {
  std::string name;
  std::vector<Series> series;
  std::map<Bytes, double> bounds;  // the highest of any case of that size
  bool nears_bound = false;
};

void add_charts(const Sweep& sweep, const Quantity& quantity, std::vector<Figure>& figures) {
  constexpr std::size_t kMostCharts = 4;
  constexpr double kFarFromBound = 5;
  std::set<Bytes> sizes;
  for (const SweepLine& line : sweep.lines) sizes.insert(line.first->result->info.size_bytes);
  std::vector<Curves> all;
  for_each_measured(sweep, [&](const SweepLine& line, std::size_t way) {
    const auto value = quantity.of(line, way);
    const Bytes size = line.first->result->info.size_bytes;
    if (!value || size == 0) return;
    // Rivals belong in one chart, and other jobs in another.
    const bool apart = sweep.has_rivals() && sizes.size() > 1;
    const std::string chart = apart ? line.series : "";
    auto curves = std::ranges::find(all, chart, &Curves::name);
    if (curves == all.end()) curves = all.insert(curves, {chart, {}, {}});
    const std::string name = apart ? sweep.ways[way].text() : case_name(sweep, line, way);
    auto series = std::ranges::find(curves->series, name, &Series::name);
    if (series == curves->series.end())
      series = curves->series.insert(series, {name, {}, false, sweep.ways[way].family_text()});
    series->points.emplace_back(size, *value);
    const auto& bound_us = line.cells[way]->result->info.ceiling.bound_us;
    if (!quantity.is_rate || !bound_us) return;
    curves->bounds[size] = std::max(curves->bounds[size], *value * line.time_us(way) / *bound_us);
    curves->nears_bound = curves->nears_bound || line.time_us(way) < kFarFromBound * *bound_us;
  });
  if (all.size() > kMostCharts) return;  // nobody would find one among so many
  for (auto& [name, series, bounds, nears_bound] : all) {
    if (!nears_bound) bounds.clear();  // or it would flatten the rest
    const std::string title = quantity.title + (name.empty() ? "" : ", " + name);
    if (sizes.size() == 1) {
      BarChart chart{title + " at " + format_size(*sizes.begin()), {}, {}};
      for (const Series& one : series) chart.bars.push_back({one.name, {one.points.front().second}, one.family});
      if (!bounds.empty()) chart.bound = bounds.begin()->second;
      figures.emplace_back(std::move(chart));
      continue;
    }
    for (Series& one : series) std::ranges::sort(one.points);
    for (std::span<const Series> rest = series; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kSeriesInAChart));
      LineChart chart{title, quantity.logarithmic, {some.begin(), some.end()}};
      if (!bounds.empty()) chart.series.push_back({"bound", {bounds.begin(), bounds.end()}, true});
      figures.emplace_back(std::move(chart));
      rest = rest.subspan(some.size());
    }
  }
}

void add_phases(const Sweep& sweep, std::vector<Figure>& figures) {
  BarChart chart{"Phases (% of their sum)", {"control", "schedule", "copy", "sync"}, {}};
  for_each_measured(sweep, [&](const SweepLine& line, std::size_t way) {
    const CaseResult& result = *line.cells[way]->result;
    const auto& phases = result.phases;
    if (!phases) return;
    const double per_cent =
        100 / std::max(1e-9, phases->control_us + phases->schedule_us + phases->copy_us + phases->sync_us);
    chart.bars.push_back({spaced(case_name(sweep, line, way), format_size(result.info.size_bytes)),
                          {phases->control_us * per_cent, phases->schedule_us * per_cent, phases->copy_us * per_cent,
                           phases->sync_us * per_cent}});
  });
  if (!chart.bars.empty()) figures.emplace_back(std::move(chart));
}

HeatMap heat_map(const LinkMatrix& matrix) {
  HeatMap map{matrix.title(), matrix.sources, matrix.destinations, {}, matrix.holds_times()};
  for (const auto& cells : matrix.cells) {
    auto& own = map.cells.emplace_back();
    for (const Row* row : cells) {
      const auto value = row != nullptr ? as_number(matrix.figure->get(*row)) : std::nullopt;
      own.push_back(
          {value, value || row == nullptr ? figure_text(or_empty(value)) : name_of(row->result->info.status)});
    }
  }
  return map;
}

std::optional<double> gain_over_baseline(const SweepLine& line, std::size_t way) {
  if (!line.is_ranked(way)) return std::nullopt;
  return line.time_us(line.baseline().value_or(way)) / line.time_us(way);
}

}  // namespace

std::vector<Figure> sweep_figures(const Sweep& sweep, std::span<const LinkMatrix> matrices) {
  std::vector<Figure> figures;
  for (const LinkMatrix& matrix : matrices) {
    if (matrix.size == matrices.back().size) figures.emplace_back(heat_map(matrix));
  }
  if (!matrices.empty() && matrices[0].sources.size() * matrices[0].destinations.size() > kSeriesInAChart)
    return figures;
  bool collectives = true;
  bool latencies = true;
  for_each_measured(sweep, [&](const SweepLine& line, std::size_t way) {
    collectives = collectives && has_bus_rate(*line.cells[way]);
    latencies = latencies && line.cells[way]->result->info.traits.pattern == Pattern::latency;
  });
  add_charts(sweep,
             {collectives ? "Bus bandwidth (GB/s)" : "Bandwidth (GB/s)",
              from_column(collectives ? "busbw_gb_per_s" : "gb_per_s"), false, true},
             figures);
  add_charts(sweep, {"Latency (ns)", from_column("latency_ns"), true}, figures);
  if (!latencies) add_charts(sweep, {"Time (µs)", from_column("time_us"), true}, figures);
  if (sweep.has_rivals()) add_charts(sweep, {"Speed-up over the baseline", gain_over_baseline}, figures);
  add_charts(sweep, {"Slowdown of the transfers", from_column("transfer_slowdown")}, figures);
  add_charts(sweep, {"Slowdown of the load", from_column("load_slowdown")}, figures);
  add_phases(sweep, figures);
  return figures;
}

}  // namespace xferlab::reporter
