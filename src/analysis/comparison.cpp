#include "analysis/comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/fleet.hpp"
#include "analysis/inference.hpp"
#include "analysis/pairing.hpp"
#include "analysis/statistics.hpp"

namespace xferlab {
namespace {

/// A case over all of a side's files.
struct Series {
  const CaseInfo* info = nullptr;          // a failed one, if any file has that
  std::vector<std::vector<double>> files;  // the logarithm of each round's median
};

std::vector<Series> gather(const ComparisonSide& side) {
  std::vector<Series> all;
  std::map<std::string, std::size_t> index;
  for (const auto& run : side.runs) {
    for (const auto& result : run.cases) {
      const CaseInfo& info = result.info;
      std::string key = fmt::format("{}\n{}\n{}\n{}", info.id, info.from, info.to, info.moved_bytes);
      for (const auto& field : method_of(info)) key += '\n' + to_string(field.value);
      const auto [entry, fresh] = index.try_emplace(key, all.size());
      Series& series = fresh ? all.emplace_back(Series{&info, {}}) : all[entry->second];
      if (info.status != Status::ok && series.info->status != Status::invalid) series.info = &info;
      if (result.rounds.empty()) continue;
      series.files.emplace_back();
      for (const auto& round : result.rounds) series.files.back().push_back(std::log(median(round.samples_us)));
    }
  }
  return all;
}

/// Samples of a round are not independent, nor rounds of a process, so the widest level with repeats is the unit.
std::vector<double> observations(const Series& series, bool by_file) {
  if (!by_file) return series.files.front();
  std::vector<double> means;
  means.reserve(series.files.size());
  for (const auto& rounds : series.files) means.push_back(mean_of(rounds));
  return means;
}

/// Fills in a row that has no ratio, and says whether it is one.
bool explain_gap(ComparedRow& row, const Series* a, const Series* b) {
  row.verdict = Verdict::unmatched;
  std::vector<std::string> reasons;
  if (a == nullptr || b == nullptr) reasons.push_back(fmt::format("only {} has this case", a != nullptr ? "A" : "B"));
  for (const auto& [name, series] : {std::pair("A", a), std::pair("B", b)}) {
    if (series == nullptr || series->info->status == Status::ok) continue;
    reasons.push_back(fmt::format("{} is {}: {}", name, name_of(series->info->status), series->info->reason));
    if (series->info->status != Status::unsupported) row.verdict = Verdict::failed;
    if (row.verdict != Verdict::failed) row.verdict = Verdict::unsupported;
  }
  if (reasons.empty() && (a->files.empty() || b->files.empty())) {
    row.verdict = Verdict::inconclusive;
    reasons.emplace_back("it was not run");
  }
  row.reason = fmt::format("{}", fmt::join(reasons, "; "));
  return !reasons.empty();
}

/// A change must be both real (the interval excludes 1) and large enough to matter.
void judge(ComparedRow& row, const Difference& difference, double error, double threshold, std::string_view unit) {
  const double limit = std::log1p(threshold);
  row.ratio = std::exp(difference.mean);
  row.verdict = Verdict::inconclusive;
  if (difference.degrees_of_freedom == 0) {
    row.reason = "one round a side says nothing of the noise; run with 'rounds' of 3 or more, or give several files";
    return;
  }
  constexpr double kWidest = 50;  // keeps the bounds finite
  const double width = std::min(difference.half_width(error), kWidest);
  const double size = std::abs(difference.mean);
  row.interval = Interval{std::exp(difference.mean - width), std::exp(difference.mean + width)};
  if (size + width <= limit) {
    row.verdict = Verdict::same;
  } else if (size > limit && size > width) {
    row.verdict = difference.mean > 0 ? Verdict::worse : Verdict::better;
  } else {
    // With many observations the interval has the normal distribution's width, which shrinks with their root.
    const double needed = size > limit ? size : std::max(limit - size, limit / 10);
    const double count = static_cast<double>(std::min(row.a_count, row.b_count));
    const double wanted =
        count * std::pow(Difference{0, difference.variance, difference.scale, 100}.half_width(error) / needed, 2);
    const double rounded = std::exp2(std::ceil(std::log2(std::max(wanted, 2 * count))));
    row.reason = rounded > 1000 ? "too noisy for this threshold"
                                : fmt::format("about {:.0f} {}s a side would settle it", rounded, unit);
  }
}

std::map<std::string, std::set<std::string>> facts_of(const ComparisonSide& side) {
  std::map<std::string, std::set<std::string>> facts;
  for (const auto& run : side.runs) {
    const MachineRecord& machine = run.machine;
    facts["machine"].insert(machine.name);
    facts["simulated"].insert(to_string(Value(machine.simulated)));
    facts["xferlab"].insert(run.program_version);
    facts["nodes"].insert(std::to_string(std::max<std::size_t>(1, machine.nodes.size())));
    facts["gpus"].insert(std::to_string(machine.gpus.size()));
    facts["hosts"].insert(std::to_string(machine.hosts.size()));
    for (const auto& [kind, devices] : {std::pair("gpu_", &machine.gpus), std::pair("host_", &machine.hosts),
                                        std::pair("nic_", &machine.nics), std::pair("", &machine.nodes)}) {
      for (const auto& device : *devices) {
        for (const auto& field : device) {
          if (field.name != "name") facts[kind + field.name].insert(to_string(field.value));
        }
      }
    }
    for (const auto& field : machine.environment) facts[field.name].insert(to_string(field.value));
  }
  return facts;
}

std::vector<EnvironmentDifference> environment_differences(const ComparisonSide& a, const ComparisonSide& b) {
  auto ours = facts_of(a);
  auto theirs = facts_of(b);
  for (const auto& entry : theirs) ours.try_emplace(entry.first);
  const auto listed = [](const std::set<std::string>& values) {
    return values.empty() ? "none" : fmt::format("{}", fmt::join(values, ", "));
  };
  std::vector<EnvironmentDifference> differences;
  for (const auto& [name, values] : ours) {
    if (values != theirs[name]) differences.push_back({name, listed(values), listed(theirs[name])});
  }
  return differences;
}

Comparison start_comparison(const ComparisonSide& a, const ComparisonSide& b, double threshold) {
  Comparison result{a.label,   b.label, a.runs.front().machine,        b.runs.front().machine,
                    threshold, {},      environment_differences(a, b), {},
                    {}};
  std::set<std::string> seen;
  for (const auto& [name, side, machine] :
       {std::tuple("A", &a, &result.a_machine), std::tuple("B", &b, &result.b_machine)}) {
    for (const auto& run : side->runs) {
      if (run.machine.simulated) *machine = run.machine;
      for (const auto& omission : run.skipped) {
        if (seen.insert(omission.test + omission.reason).second)
          result.skipped.push_back({fmt::format("{}: {}", name, omission.test), omission.reason});
      }
    }
  }
  return result;
}

}  // namespace

Comparison compare(const ComparisonSide& a, const ComparisonSide& b, double threshold, bool interleaved) {
  if (const auto repeated = repeated_for_fleet(a, b)) return compare(*repeated, b, threshold, interleaved);
  Comparison result = start_comparison(a, b, threshold);
  const bool by_file = a.runs.size() > 1 || b.runs.size() > 1;
  result.method = by_file ? "across files"
                          : "across the rounds of one process a side, so it does not cover drift between processes";
  if (interleaved) result.method = "across interleaved rounds";

  const std::array<std::vector<Series>, 2> series{gather(a), gather(b)};
  std::array<std::vector<const CaseInfo*>, 2> infos;
  for (std::size_t side = 0; side < 2; ++side) {
    for (const auto& one : series.at(side)) infos.at(side).push_back(one.info);
  }
  std::vector<std::size_t> measured;
  std::vector<Difference> differences;
  for (const Pair& pair : pair_cases(infos[0], infos[1])) {
    const Series* left = pair.a ? &series[0][*pair.a] : nullptr;
    const Series* right = pair.b ? &series[1][*pair.b] : nullptr;
    ComparedRow& row = result.rows.emplace_back();
    if (left != nullptr) row.a = *left->info;
    if (right != nullptr) row.b = *right->info;
    if (explain_gap(row, left, right)) continue;
    auto before = observations(*left, by_file);
    auto after = observations(*right, by_file);
    if (interleaved) {
      before.resize(std::min(before.size(), after.size()));
      after.resize(before.size());
    }
    row.a_count = before.size();
    row.b_count = after.size();
    row.a_us = std::exp(mean_of(before));
    row.b_us = std::exp(mean_of(after));
    measured.push_back(result.rows.size() - 1);
    differences.push_back(interleaved ? paired_difference(before, after) : independent_difference(before, after));
  }
  share_variances(differences);
  for (std::size_t i = 0; i < measured.size(); ++i) {
    judge(result.rows[measured[i]], differences[i], kComparisonError / static_cast<double>(measured.size()), threshold,
          by_file ? "file" : "round");
  }
  return result;
}

std::vector<Field> verdict_fields(const ComparedRow& row) {
  return {{"verdict", name_of(row.verdict)},
          {"ratio", row.ratio ? Value(*row.ratio) : Value()},
          {"ci_low", row.interval ? Value(row.interval->low) : Value()},
          {"ci_high", row.interval ? Value(row.interval->high) : Value()}};
}

bool is_settled(const ComparedRow& row, double threshold) {
  if (!row.interval) return row.verdict != Verdict::inconclusive;
  return row.verdict == Verdict::same || row.interval->low > 1 + threshold || row.interval->high < 1 / (1 + threshold);
}

}  // namespace xferlab
