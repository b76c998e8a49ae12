#include "analysis/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/outliers.hpp"

namespace xferlab::analysis {
namespace {

/// The same case of every node together, in the order in which the cases first appear.
std::vector<CaseResult> take_cases(std::vector<FleetMember>& members) {
  std::map<std::string, std::size_t> tests;
  std::map<std::string, std::size_t> ids;
  std::vector<std::tuple<std::size_t, std::size_t, std::size_t, CaseResult*>> order;
  for (std::size_t node = 0; node < members.size(); ++node) {
    for (auto& one : members[node].results.cases) {
      order.emplace_back(tests.try_emplace(one.info.test, tests.size()).first->second,
                         ids.try_emplace(one.info.id, ids.size()).first->second, node, &one);
    }
  }
  std::ranges::sort(order);
  std::vector<CaseResult> cases;
  cases.reserve(order.size());
  for (const auto& [test, id, node, one] : order)
    label_with_node(cases.emplace_back(std::move(*one)).info, members[node].node);
  return cases;
}

std::vector<Omission> counted_omissions(const std::vector<FleetMember>& members) {
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  for (const auto& member : members) {
    for (const auto& omission : member.results.skipped) ++counts[{omission.test, omission.reason}];
  }
  std::vector<Omission> omissions;
  omissions.reserve(counts.size());
  for (const auto& [omission, count] : counts) {
    omissions.push_back(
        {omission.first, fmt::format("{} (on {} of {})", omission.second, count, counted(members.size(), "node"))});
  }
  return omissions;
}

}  // namespace

void label_with_node(CaseInfo& info, const FleetNode& node) {
  info.id = node.name + "/" + info.id;
  if (!info.baseline.empty()) info.baseline = node.name + "/" + info.baseline;
  info.node = node;
  info.swept.insert(info.swept.begin(), {"node", "hostname"});
}

bool is_fleet(const Results& results) {
  return !results.fleet.empty() || (!results.cases.empty() && results.cases.front().info.node);
}

void rank_fleet(std::vector<FleetMember> members, double threshold, Results& fleet) {
  Ranking ranking = find_outliers(members, threshold, fleet.interrupted);
  fleet.fleet = std::move(ranking.standings);
  fleet.findings.clear();
  for (const auto& one : fleet.fleet) {
    if (!one.problem.empty())
      fleet.findings.push_back({one.node.label(), "an outlier: " + one.problem, FindingKind::outlier, one.node.name});
  }
  fleet.findings.insert(fleet.findings.end(), ranking.splits.begin(), ranking.splits.end());
  fleet.machine = {fleet.machine.name, false, {}, {}, {}};
  for (auto& [node, own, trouble] : members) {
    if (own.machine.hostname().empty()) own.machine.environment.push_back({"hostname", node.hostname});
    add_node(fleet.machine, own.machine, node.name);
    for (const auto& finding : own.findings)
      fleet.findings.push_back({node.label() + ", " + finding.culprit, finding.reason, finding.kind, node.name});
  }
  if (members.size() == 1) fleet.remarks.emplace_back("A fleet of one node has no other to be ranked against.");
  fleet.skipped = counted_omissions(members);
  fleet.cases = take_cases(members);
}

std::optional<ComparisonSide> repeated_for_fleet(const ComparisonSide& single, const ComparisonSide& fleet) {
  const Results& model = fleet.runs.front().results;
  if (std::ranges::any_of(single.runs, is_fleet, &NamedResults::results) || !is_fleet(model) ||
      model.machine.nodes.empty())
    return std::nullopt;
  ComparisonSide repeated = single;
  for (auto& [name, run] : repeated.runs) {
    const std::vector<CaseResult> cases = std::exchange(run.cases, {});
    for (const auto& fields : model.machine.nodes) {
      const FleetNode node{to_string(field_value(fields, "name")), to_string(field_value(fields, "hostname"))};
      run.fleet.push_back({node, {}, {}, {}, {}});
      for (const auto& one : cases) label_with_node(run.cases.emplace_back(one).info, node);
    }
  }
  return repeated;
}

}  // namespace xferlab::analysis
