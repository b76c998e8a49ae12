#include "reporter/fleet_sections.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::reporter {
namespace {

Section case_section(std::span<const Row> rows, std::size_t nodes) {
  std::vector<std::string> ids;
  std::map<std::string, std::vector<std::pair<double, const CaseInfo*>>> rates;
  for (const auto& row : rows) {
    const auto [entry, fresh] = rates.try_emplace(std::string(row.result->info.own_id()));
    if (fresh) ids.push_back(entry->first);
    if (row.summary) entry->second.emplace_back(row.summary->gb_per_s, &row.result->info);
  }
  Grid grid = headed_grid({"case", ">ok on", ">median", ">highest", ">lowest", "lowest on"});
  for (const auto& id : ids) {
    auto& own = rates[id];
    const std::string count = fmt::format("{} of {}", own.size(), nodes);
    if (own.empty()) {
      add_row(grid, {id, count, "-", "-", "-", "-"});
      continue;
    }
    std::ranges::stable_sort(own, {}, &std::pair<double, const CaseInfo*>::first);
    const double middle = (own[(own.size() - 1) / 2].first + own[own.size() / 2].first) / 2;
    const CaseInfo& lowest = *own.front().second;
    add_row(grid, {id, count, figure_text(middle), figure_text(own.back().first), figure_text(own.front().first),
                   lowest.node.value_or(FleetNode{}).label()});
  }
  return {"Cases", "GB/s over the nodes; --verbose, or CSV, has every node's rows", {grid}, {}};
}

Section node_section(const std::vector<Standing>& fleet) {
  Grid grid = headed_grid({"node", "hostname", ">score", ">worst", "worst case", "outlier"});
  for (const auto& one : fleet) {
    add_row(grid, {one.node.name, one.node.hostname, figure_text(or_empty(one.score)), figure_text(or_empty(one.worst)),
                   one.worst_case, one.problem.empty() ? "no" : "YES"});
  }
  return {"Nodes", "worst first; a score is a node's rate over the median of the others'", {grid}, {}};
}

}  // namespace

std::vector<Section> fleet_sections(const Results& results, std::span<const Row> rows) {
  return {case_section(rows, results.fleet.size()), node_section(results.fleet)};
}

}  // namespace xferlab::reporter
