#include "analysis/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/inference.hpp"
#include "analysis/statistics.hpp"

namespace xferlab {
namespace {

/// One case on one node.
struct Entry {
  const CaseInfo* info = nullptr;
  std::optional<Summary> summary;
};

struct Tally {
  Standing standing;
  std::vector<double> log_ratios;
  std::vector<std::string> failures;
  std::vector<std::pair<double, std::string>> slow;
};

/// How far below the median a node may be by the fleet's own scatter: four of its standard deviations, estimated in a
/// way that the outliers do not widen. A few nodes say nothing of it.
double usual_scatter(std::vector<double> logs) {
  constexpr std::size_t kFewestNodes = 5;
  constexpr double kDeviationsInOneMedianDistance = 1.4826;
  if (logs.size() < kFewestNodes) return 0;
  const double middle = median(logs);
  for (double& value : logs) value = std::abs(value - middle);
  return 4 * kDeviationsInOneMedianDistance * median(logs);
}

class Ranking {
 public:
  Ranking(const Results& results, double threshold)
      : results_(&results), least_allowed_(-std::log1p(-std::min(threshold, 0.99))) {
    for (const auto& fields : results.machine.nodes) {
      const std::string node = to_string(field_value(fields, "name"));
      tallies[node].standing = {node, to_string(field_value(fields, "hostname")), {}, {}, {}, {}};
    }
  }

  void judge() {
    std::map<std::string, Entries> cases;
    std::map<std::string, std::set<std::string>> ran_on;  // by test
    for (const auto& result : results_->cases) {
      const auto [node, id] = split_node(result.info);
      const Entry& entry = cases[id][node] = {&result.info, summarise(result)};
      if (entry.summary) ran_on[result.info.test].insert(node);
    }
    for (const auto& [id, entries] : cases) judge_case(id, entries);
    // However many nodes are like it, one that could run nothing of a test has not been tested.
    for (auto& [node, tally] : tallies) {
      for (const auto& [test, nodes] : ran_on) {
        if (!results_->interrupted && tally.failures.empty() && !nodes.contains(node))
          tally.failures.push_back(
              fmt::format("test {} ran on {}, but not there", test, counted(nodes.size(), "node")));
      }
    }
  }

  std::map<std::string, Tally> tallies;
  std::vector<Finding> splits;

 private:
  using Entries = std::map<std::string, Entry>;

  void judge_case(const std::string& id, const Entries& entries) {
    std::vector<double> logs;
    for (const auto& [node, entry] : entries) {
      if (entry.summary) logs.push_back(std::log(entry.summary->gb_per_s));
    }
    const bool most_ran = 2 * logs.size() >= tallies.size();
    for (auto& [node, tally] : tallies) {
      const auto found = entries.find(node);
      if (found == entries.end()) {
        if (most_ran && !results_->interrupted) tally.failures.push_back(id + " is missing there");
      } else if (const CaseInfo& info = *found->second.info;
                 !found->second.summary && (most_ran || info.status != Status::unsupported)) {
        tally.failures.push_back(fmt::format("{}: {}: {}", id, name_of(info.status), info.reason));
      }
    }
    if (logs.size() > 1) judge_rates(id, entries, std::move(logs));
  }

  void judge_rates(const std::string& id, const Entries& entries, std::vector<double> logs) {
    std::ranges::sort(logs);
    // With a ceiling, or a fleet that is half bad would excuse itself.
    const double allowed = std::clamp(usual_scatter(logs), least_allowed_, 2 * least_allowed_);
    std::optional<Finding> split;
    bool any_slow = false;
    for (const auto& [node, entry] : entries) {
      if (!entry.summary) continue;
      Tally& tally = tallies[node];
      const double own = std::log(entry.summary->gb_per_s);
      const double log_ratio = tally.log_ratios.emplace_back(own - median_without(logs, own));
      const double ratio = std::exp(log_ratio);
      if (ratio < tally.standing.worst.value_or(HUGE_VAL)) {
        tally.standing.worst = ratio;
        tally.standing.worst_case = id;
      }
      // With a ceiling too, or a link would be excused by being erratic.
      const double doubt = std::min(std::log1p(entry.summary->margin.value_or(0)), 2 * allowed);
      const std::string rate = fmt::format("runs at {:.1f}% of the other nodes' median", 100 * ratio);
      if (log_ratio + doubt < -allowed) {
        tally.slow.emplace_back(ratio, id + " " + rate);
        any_slow = true;
      }
      if (log_ratio - doubt > 3 * least_allowed_)
        split = {id, fmt::format("most nodes may be slow, since on {} it {}", node, rate)};
    }
    if (split && !any_slow) splits.push_back(*split);
  }

  const Results* results_;
  double least_allowed_;
};

Standing conclude(Tally tally) {
  if (!tally.log_ratios.empty()) tally.standing.score = std::exp(mean_of(tally.log_ratios));
  const std::size_t count = tally.failures.size() + tally.slow.size();
  if (count == 0) return tally.standing;
  tally.standing.problem = tally.failures.empty() ? std::ranges::min(tally.slow).second : tally.failures.front();
  if (count > 1) tally.standing.problem += fmt::format("; and {}", counted(count - 1, "other case"));
  return tally.standing;
}

bool is_fleet(const Results& results) {
  return std::ranges::any_of(results.cases, [](const CaseResult& one) { return !split_node(one.info).first.empty(); });
}

}  // namespace

void label_with_node(CaseInfo& info, const std::string& node, const std::string& hostname) {
  info.id = node + "/" + info.id;
  if (!info.baseline.empty()) info.baseline = node + "/" + info.baseline;
  info.settings.insert(info.settings.end(), {{"node", node}, {"hostname", hostname}});
  info.swept.insert(info.swept.begin(), {"node", "hostname"});
}

std::pair<std::string, std::string> split_node(const CaseInfo& info) {
  const std::string node = to_string(field_value(info.settings, "node"));
  if (node.empty() || !info.id.starts_with(node + "/")) return {"", info.id};
  return {node, info.id.substr(node.size() + 1)};
}

void rank_fleet(Results& results, double threshold, const std::set<std::size_t>& lost) {
  Ranking ranking(results, threshold);
  for (const std::size_t node : lost) ranking.tallies[node_name(node)].failures.emplace_back("it hung or died");
  ranking.judge();
  for (const auto& fields : results.machine.nodes)
    results.fleet.push_back(conclude(ranking.tallies[to_string(field_value(fields, "name"))]));
  std::ranges::stable_sort(results.fleet, {},
                           [](const Standing& one) { return std::pair(one.problem.empty(), one.score.value_or(0)); });
  std::vector<Finding> outliers;
  for (const auto& one : results.fleet) {
    if (!one.problem.empty())
      outliers.push_back({fmt::format("{} ({})", one.node, one.hostname), "an outlier: " + one.problem});
  }
  outliers.insert(outliers.end(), ranking.splits.begin(), ranking.splits.end());
  results.findings.insert(results.findings.begin(), outliers.begin(), outliers.end());
}

std::optional<ComparisonSide> repeated_for_fleet(const ComparisonSide& single, const ComparisonSide& fleet) {
  if (std::ranges::any_of(single.runs, is_fleet) || !is_fleet(fleet.runs.front())) return std::nullopt;
  ComparisonSide repeated = single;
  for (auto& run : repeated.runs) {
    const std::vector<CaseResult> cases = std::exchange(run.cases, {});
    for (const auto& node : fleet.runs.front().machine.nodes) {
      for (const auto& one : cases)
        label_with_node(run.cases.emplace_back(one).info, to_string(field_value(node, "name")),
                        to_string(field_value(node, "hostname")));
    }
  }
  return repeated;
}

}  // namespace xferlab
