#include "reporter/results_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace xferlab::reporter {
namespace {

using Rows = std::span<const Row>;

constexpr std::size_t kSeriesInAChart = 14;

struct ShorterFirst {
  bool operator()(const std::string& a, const std::string& b) const {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  }
};

/// What tells a row from the others of its size.
std::string series_name(const Grid& labels, std::size_t row) {
  std::string name;
  for (const auto& column : labels) {
    const std::string& cell = column.cells[row];
    if (column.heading == "size" || cell == "false" || cell.empty()) continue;
    const bool speaks_for_itself =
        column.heading == "variant" || column.heading == "engine" || column.heading == "executor";
    name += name.empty() ? "" : ", ";
    if (!speaks_for_itself) name += column.heading + (cell == "true" ? "" : " ");
    if (cell != "true") name += cell;
  }
  return name.empty() && labels.size() > 1 ? "default" : name;
}

void add_charts(Rows rows, const Grid& labels, const char* field, const std::string& title, bool logarithmic,
                std::vector<Figure>& figures) {
  const ResultColumn& column = *find_column(field);
  std::vector<Series> all;
  std::set<Bytes> sizes;
  std::map<Bytes, double> bounds;  // the best of any row of that size
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Value value = column.get(rows[i]);
    if (!std::holds_alternative<double>(value) || rows[i].result->info.size_bytes == 0) continue;
    const std::string name = series_name(labels, i);
    auto series = std::ranges::find(all, name, &Series::name);
    if (series == all.end()) series = all.insert(series, {name, {}});
    series->points.emplace_back(*sizes.insert(rows[i].result->info.size_bytes).first, std::get<double>(value));
    const auto of_bound = rows[i].summary.value_or(Summary{}).of_bound;
    if (!of_bound || !std::string_view(field).ends_with("gb_per_s")) continue;
    double& bound = bounds[rows[i].result->info.size_bytes];
    bound = std::max(bound, std::get<double>(value) / *of_bound);
  }
  for (auto& series : all) std::ranges::sort(series.points);
  if (sizes.size() == 1) {
    BarChart chart{title + " at " + format_size(*sizes.begin()), {}, {}};
    for (const auto& series : all) chart.bars.push_back({series.name, {series.points.front().second}});
    if (!bounds.empty()) chart.bound = bounds.begin()->second;
    figures.emplace_back(std::move(chart));
    return;
  }
  for (std::span<const Series> rest = all; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kSeriesInAChart));
    LineChart chart{title, logarithmic, {some.begin(), some.end()}};
    if (!bounds.empty()) chart.series.push_back({"bound", {bounds.begin(), bounds.end()}, true});
    figures.emplace_back(std::move(chart));
    rest = rest.subspan(some.size());
  }
}

void add_phases(Rows rows, const Grid& labels, std::vector<Figure>& figures) {
  BarChart chart{"Phases (% of their sum)", {"control", "schedule", "copy", "sync"}, {}};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& phases = rows[i].result->phases;
    if (!phases) continue;
    const double per_cent =
        100 / std::max(1e-9, phases->control_us + phases->schedule_us + phases->copy_us + phases->sync_us);
    chart.bars.push_back(
        {std::string(trim(series_name(labels, i) + " " + format_size(rows[i].result->info.size_bytes))),
         {phases->control_us * per_cent, phases->schedule_us * per_cent, phases->copy_us * per_cent,
          phases->sync_us * per_cent}});
  }
  if (!chart.bars.empty()) figures.emplace_back(std::move(chart));
}

}  // namespace

std::optional<HeatMap> link_map(Rows rows) {
  constexpr std::size_t kFewestLinks = 6;
  const bool latencies = !rows.empty() && rows.front().result->info.traits.pattern == Pattern::latency;
  Bytes largest = 0;
  for (const auto& row : rows) largest = std::max(largest, row.result->info.size_bytes);
  std::set<std::string, ShorterFirst> sources;
  std::set<std::string, ShorterFirst> destinations;
  std::map<std::pair<std::string, std::string>, HeatCell> cells;
  for (const auto& row : rows) {
    const CaseInfo& info = row.result->info;
    if (info.size_bytes != largest) continue;
    const double figure = row.summary ? row.summary->latency_ns.value_or(row.summary->gb_per_s) : 0;
    const HeatCell cell = row.summary ? HeatCell{figure, figure_text(figure)} : HeatCell{{}, name_of(info.status)};
    if ((info.traits.pattern == Pattern::latency) != latencies) return std::nullopt;
    if (info.traits.sources.size() > 1 || info.traits.destinations.size() > 1 ||
        !cells.try_emplace({info.from, info.to}, cell).second)
      return std::nullopt;
    sources.insert(info.from);
    destinations.insert(info.to);
  }
  const bool diagonal =
      std::ranges::all_of(cells, [](const auto& cell) { return cell.first.first == cell.first.second; });
  constexpr std::size_t kMostColumns = 64;
  if (cells.size() < kFewestLinks || diagonal || destinations.size() > kMostColumns) return std::nullopt;
  HeatMap map{(latencies ? "ns at " : "GB/s at ") + format_size(largest),
              {sources.begin(), sources.end()},
              {destinations.begin(), destinations.end()},
              {},
              latencies};
  for (const auto& from : sources) {
    map.cells.emplace_back();
    for (const auto& to : destinations)
      map.cells.back().push_back(cells.try_emplace({from, to}, HeatCell{{}, "-"}).first->second);
  }
  return map;
}

std::vector<Figure> test_figures(Rows rows, const Grid& labels) {
  std::vector<Figure> figures;
  if (auto map = link_map(rows)) {
    const std::size_t links = map->sources.size() * map->destinations.size();
    figures.emplace_back(std::move(*map));
    if (links > kSeriesInAChart) return figures;
  }
  const bool collectives = std::ranges::all_of(rows, [](const Row& row) {
    return !row.summary || (row.summary->busbw_gb_per_s && !is_pairwise(row.result->info.traits.pattern));
  });
  add_charts(rows, labels, collectives ? "busbw_gb_per_s" : "gb_per_s",
             collectives ? "Bus bandwidth (GB/s)" : "Bandwidth (GB/s)", false, figures);
  add_charts(rows, labels, "latency_ns", "Latency (ns)", true, figures);
  add_charts(rows, labels, "time_us", "Time (µs)", true, figures);
  add_charts(rows, labels, "speedup", "Speed-up over the baseline", false, figures);
  add_phases(rows, labels, figures);
  return figures;
}

}  // namespace xferlab::reporter
