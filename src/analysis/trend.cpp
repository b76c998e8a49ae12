#include "analysis/trend.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "analysis/comparison.hpp"
#include "analysis/flapping.hpp"
#include "analysis/fleet.hpp"
#include "analysis/inference.hpp"
#include "analysis/pairing.hpp"
#include "analysis/reruns.hpp"
#include "analysis/roster.hpp"
#include "analysis/steps.hpp"
#include "base/text.hpp"

namespace xferlab::analysis {
namespace {

/// A lone run that is so much slower need not wait for the next. It lies between a link at half its rate and the
/// slowest of 120 reruns on a healthy H100, which took 1.55 times as long as the fastest.
constexpr double kGrossRatio = 1.75;

/// A case in one run that measured it.
struct Point {
  std::size_t run = 0;
  const CaseResult* result = nullptr;
  double log_time = 0;
};

using Points = std::span<const Point>;

struct History {
  std::vector<const CaseResult*> by_run;  // null where a run lacks it
  std::vector<Attempt> attempts;
  std::vector<Point> points;
  std::vector<Point> calm;        // without the spikes
  std::vector<Points> stretches;  // of those

  [[nodiscard]] bool ends_alone() const { return stretches.size() > 1 && stretches.back().size() == 1; }
};

std::vector<History> gather(const std::vector<NamedResults>& runs) {
  std::vector<History> all;
  std::map<std::string, std::size_t> index;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const auto& result : runs[run].results.cases) {
      const auto [entry, fresh] = index.try_emplace(result.info.id + '\n' + traffic_key(result.info), all.size());
      History& history = fresh ? all.emplace_back() : all[entry->second];
      history.by_run.resize(runs.size());
      history.by_run[run] = &result;
      if (!result.rounds.empty()) {
        const Point& point = history.points.emplace_back(Point{run, &result, mean_of(log_medians(result.rounds))});
        history.attempts.push_back({run, point.log_time, result.judgement.met == false});
      } else if (result.info.status != Status::unsupported) {
        history.attempts.push_back({run, std::nullopt});
      }
    }
  }
  return all;
}

std::vector<double> logs_of(Points points) {
  std::vector<double> logs(points.size());
  std::ranges::transform(points, logs.begin(), &Point::log_time);
  return logs;
}

/// Each run is one observation, however many processes it had: those share the state of the machine on that day.
std::vector<Rounds> observations(Points points) {
  std::vector<Rounds> all;
  all.reserve(points.size());
  for (const auto& point : points) all.emplace_back(point.result->rounds);
  return all;
}

/// A way of splitting a case's runs into before and after.
struct Split {
  Points before;
  Points after;
  bool is_step = true;  // if not, it is only there to show that nothing changed
  Change change = {};
};

/// The last stretch against each earlier one, oldest first. A lone last run has not shown that it stays, so it goes
/// with the stretch before it, and in a split of its own against that one.
std::vector<Split> splits_of(const History& history) {
  const std::span<const Points> stretches = history.stretches;
  const Points all = history.calm;
  const std::size_t earlier = stretches.size() - (history.ends_alone() ? 2 : 1);
  std::vector<Split> splits;
  if (earlier == 0) splits.push_back({all.first(all.size() / 2), all.subspan(all.size() / 2), false});
  for (const Points before : stretches.first(earlier))
    splits.push_back({before, {stretches[earlier].begin(), stretches.back().end()}});
  if (history.ends_alone()) splits.push_back({stretches[earlier], stretches.back()});
  return splits;
}

/// About the levels of the stretches. A short history, or a split with few runs before it, must do without.
std::optional<Scatter> scatter_of(const History& history, const Split& split) {
  constexpr std::size_t kFewestRuns = 4;
  if (split.before.size() < kFewestRuns) return std::nullopt;
  double squares = 0;
  for (const Points stretch : history.stretches) {
    const double level = mean_of(logs_of(stretch));
    for (const auto& point : stretch) squares += std::pow(point.log_time - level, 2);
  }
  const auto degrees = static_cast<double>(history.calm.size() - history.stretches.size());
  return Scatter{squares / degrees, degrees};
}

class TrendFinder {
 public:
  /// `hosts` such histories share the chance of a false alarm.
  TrendFinder(const std::vector<NamedResults>& runs, double threshold, std::size_t hosts)
      : runs_(&runs), hosts_(hosts), judging_{threshold, false, known_drift(runs)}, histories_(gather(runs)) {
    std::map<std::string, std::size_t> counts;
    for (std::size_t run = 1; run < runs.size(); ++run) {
      const std::span all(runs);
      for (const auto& difference :
           differences_[run] = environment_differences(all.subspan(run - 1, 1), all.subspan(run, 1)))
        ++counts[difference.name];
    }
    // What changes with most runs, such as a seed, explains nothing.
    const auto is_restless = [&](const EnvironmentDifference& one) {
      return counts[one.name] > std::max<std::size_t>(2, runs.size() / 2);
    };
    for (auto& [run, differences] : differences_) std::erase_if(differences, is_restless);
  }

  std::vector<TrendRow> rows() {
    std::vector<std::vector<Split>> splits;
    std::vector<Evidence> evidence;
    for (auto& history : histories_) {
      auto& own = splits.emplace_back();
      if (history.points.size() < 2) continue;
      cut(history);
      own = splits_of(history);
      for (const auto& split : own)
        evidence.push_back({observations(split.before), observations(split.after),
                            history.points.back().result->info.traits.is_copied_by_host(),
                            hosts_ * (history.points.size() - 1), scatter_of(history, split)});
    }
    std::vector<Change> changes = judge_changes(evidence, judging_);
    auto next = changes.begin();
    std::vector<TrendRow> rows;
    rows.reserve(histories_.size());
    for (std::size_t i = 0; i < histories_.size(); ++i) {
      for (auto& split : splits[i]) split.change = std::move(*next++);
      rows.push_back(row_of(histories_[i], splits[i]));
    }
    return rows;
  }

 private:
  static void cut(History& history) {
    const std::vector<Point>& points = history.points;
    history.calm.reserve(points.size());
    // Generous, since each step that is found is then tested.
    for (const Stretch& stretch :
         find_stretches(logs_of(points), kComparisonError / static_cast<double>(points.size()))) {
      for (const std::size_t i : stretch) history.calm.push_back(points[i]);
      history.stretches.push_back(Points(history.calm).last(stretch.size()));
    }
  }

  [[nodiscard]] TrendRow row_of(const History& history, const std::vector<Split>& splits) const {
    TrendRow row;
    row.times_us.resize(runs_->size());
    for (const auto& point : history.points) row.times_us[point.run] = std::exp(point.log_time);
    for (const CaseResult* result : history.by_run) {
      if (result != nullptr) row.info = result->info;
    }
    if (history.by_run.back() == nullptr || history.by_run.back()->rounds.empty()) {
      explain_gap(history, row);
    } else if (splits.empty()) {
      row.verdict = Verdict::unmatched;
      row.reason = "only the latest run measured it";
    } else {
      choose(history, splits, row);
      judge_flapping(history, row);
    }
    if (row.times_us.back()) judge_expectations(history.by_run.back()->judgement, row);
    if (row.since) row.changed = changes_at(*row.since, history);
    return row;
  }

  /// A step found among such runs would give the mean of good and bad ones, so their own figures replace it.
  void judge_flapping(const History& history, TrendRow& row) const {
    const auto flapping = find_flapping(history.attempts, judging_);
    if (!flapping) return;
    row.verdict = Verdict::worse;
    row.since = flapping->since;
    row.reason = fmt::format("it comes and goes: {} of its last {} runs are bad", flapping->bad, flapping->attempts);
    const std::optional<double> good_us = flapping->good_us;
    const std::optional<double> bad_us = flapping->bad_us;
    if (!good_us || !bad_us) return;
    row.ratio = *bad_us / *good_us;
    row.before_us = good_us;
    row.after_us = bad_us;
    row.interval = row.own_interval = std::nullopt;
    row.reason += ", and the ratio is theirs over the good ones";
  }

  static void judge_expectations(const Judgement& latest, TrendRow& row) {
    if (latest.met != false) return;
    const std::string earlier = row.verdict == Verdict::worse && !row.reason.empty() ? row.reason + "; " : "";
    if (row.verdict == Verdict::better) row.since.reset();
    row.verdict = Verdict::worse;
    row.reason =
        earlier + "the latest run missed its expectations" + (latest.misses.empty() ? "" : ": " + latest.misses);
  }

  static void explain_gap(const History& history, TrendRow& row) {
    const CaseResult* latest = history.by_run.back();
    if (!history.points.empty()) row.since = history.points.back().run + 1;
    row.reason = latest == nullptr ? "the latest run lacks it" : name_of(row.info.status) + ": " + row.info.reason;
    row.verdict = row.info.status == Status::unsupported ? Verdict::unsupported : Verdict::failed;
    if (latest == nullptr) row.verdict = Verdict::unmatched;
  }

  void choose(const History& history, const std::vector<Split>& splits, TrendRow& row) const {
    const auto has_stayed = [&](const Split& split) {
      const double last = split.after.back().log_time - mean_of(logs_of(split.before));
      // One or two runs of a real machine can be fast by luck, and are then no level to have left.
      const bool was_level = split.before.size() > 2 || judging_.drift || split.change.ratio > 1 + kAssumedDrift;
      return split.is_step && was_level && split.after.size() > 1 &&
             (!history.ends_alone() || last > std::log1p(judging_.threshold));
    };
    const auto is_change = [](const Split& split) {
      return split.change.verdict == Verdict::worse || split.change.verdict == Verdict::better;
    };
    const Split* chosen = nullptr;
    for (const auto& split : splits) {
      if (split.change.verdict == Verdict::worse && has_stayed(split) &&
          (chosen == nullptr || split.change.ratio > chosen->change.ratio))
        chosen = &split;
    }
    const bool stays_worse = chosen != nullptr;
    // Otherwise the oldest level is the measure, so that a recovery is no gain.
    if (!stays_worse) chosen = history.ends_alone() && is_change(splits.back()) ? &splits.back() : &splits.front();
    static_cast<Change&>(row) = chosen->change;
    if (chosen->is_step && is_change(*chosen)) row.since = first_changed(history, *chosen);
    if (stays_worse || row.verdict == Verdict::same ||
        (row.since && row.verdict == Verdict::better && chosen->after.size() > 1))
      return;
    if (row.since && row.verdict == Verdict::worse && chosen->after.size() == 1 && row.ratio >= kGrossRatio) {
      row.reason = "only the latest run is worse, but by too much to wait for the next";
      return;
    }
    row.reason =
        row.since && chosen->after.size() == 1
            ? fmt::format("only the latest run is {}; the next will show whether it stays so", name_of(row.verdict))
            : "more runs would settle it";
    row.verdict = Verdict::inconclusive;
  }

  /// The start of the unbroken line of stretches that differ from `before` as the last does.
  [[nodiscard]] std::size_t first_changed(const History& history, const Split& split) const {
    const double level = mean_of(logs_of(split.before));
    const double sign = split.change.verdict == Verdict::worse ? 1 : -1;
    std::size_t since = split.after.front().run;
    for (const Points stretch : std::views::reverse(history.stretches)) {
      if (stretch.front().run >= since) continue;
      if (stretch.front().run <= split.before.back().run ||
          sign * (mean_of(logs_of(stretch)) - level) <= std::log1p(judging_.threshold))
        break;
      since = stretch.front().run;
    }
    return since;
  }

  /// Noise can put a step one run off, so the neighbours are looked at too.
  [[nodiscard]] std::string changes_at(std::size_t since, const History& history) const {
    for (const std::size_t run : {since, since - 1, since + 1}) {
      const auto found = differences_.find(run);
      if (found == differences_.end()) continue;
      std::vector<std::string> texts;
      for (const auto& [name, a, b] : found->second) texts.push_back(fmt::format("{}: {} -> {}", name, a, b));
      if (history.by_run[run - 1] != nullptr && history.by_run[run] != nullptr)
        texts.push_back(method_differences(history.by_run[run - 1]->info, history.by_run[run]->info));
      std::erase(texts, "");
      if (!texts.empty())
        return fmt::format("{}{}", fmt::join(texts, ", "), run == since ? "" : " (in " + (*runs_)[run].name + ")");
    }
    return {};
  }

  const std::vector<NamedResults>* runs_;
  std::size_t hosts_;
  Judging judging_;
  std::vector<History> histories_;
  std::map<std::size_t, std::vector<EnvironmentDifference>> differences_;  // from the run before
};

/// Empty for a run that records none. The nodes of a run across several count as one host.
std::vector<std::string> hosts_of(const std::vector<NamedResults>& runs) {
  std::vector<std::string> hosts;
  hosts.reserve(runs.size());
  for (const auto& run : runs) {
    const MachineRecord& machine = run.results.machine;
    hosts.push_back(machine.nodes.empty() ? machine.hostname() : origin_of(machine));
  }
  const HostNames names({}, hosts);
  for (auto& host : hosts) host = names.find(host).value_or(host);
  return hosts;
}

/// If not, they are one history under changing names, as those of containers are.
bool are_side_by_side(const std::vector<NamedResults>& runs, const std::vector<std::string>& hosts) {
  std::map<std::string_view, std::size_t> counts;
  bool one_returns = false;
  bool named_for_hosts = true;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    if (is_fleet(runs[run].results)) return false;  // its rows already tell its nodes apart
    const std::string& host = hosts[run];
    if (++counts[host] > 1 && hosts[run - 1] != host) one_returns = true;
    named_for_hosts = named_for_hosts && !host.empty() &&
                      lower_case(runs[run].name).find(lower_case(host.substr(0, host.find('.')))) != std::string::npos;
  }
  const auto rerun = std::ranges::count_if(counts, [](const auto& entry) { return entry.second > 1; });
  return counts.size() > 1 && 2 * rerun >= std::ssize(counts) &&
         (one_returns || named_for_hosts || !runs.back().results.started);
}

/// `host` is empty if it is the only history.
void add_history(const std::vector<NamedResults>& runs, const std::string& host, std::size_t hosts, Trend& trend) {
  require_no_copies(runs);
  const std::size_t first_run = trend.runs.size();
  for (const auto& [name, results] : runs) trend.runs.push_back({name, results.started, host});
  const auto& [name, latest] = runs.back();
  if (latest.interrupted) trend.findings.push_back({name, "the latest run was interrupted", FindingKind::incomplete});
  for (const auto& finding : latest.findings) {
    if (finding.culprit == kWholeRun) trend.findings.push_back({name, finding.reason, finding.kind});
  }
  for (const auto& finding : own_findings(latest))
    trend.findings.push_back({name + ", " + finding.culprit, finding.reason, finding.kind});
  for (TrendRow& row : TrendFinder(runs, trend.threshold, hosts).rows()) {
    row.first_run = first_run;
    if (row.since) *row.since += first_run;
    if (!host.empty()) label_with_node(row.info, {host, host});
    trend.rows.push_back(std::move(row));
  }
}

void add_each_host(std::vector<NamedResults> runs, const std::vector<std::string>& hosts, Trend& trend) {
  std::map<std::string, std::vector<NamedResults>> by_host;
  std::map<std::string, std::size_t> last_runs;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    by_host[hosts[run]].push_back(std::move(runs[run]));
    last_runs[hosts[run]] = run;
  }
  trend.machine = {trend.machine.name, trend.machine.simulated, {}, {}, {}};
  trend.subject.request.clear();  // which would change with the host that ran last
  for (std::size_t run = 0; run < hosts.size(); ++run) {
    if (last_runs[hosts[run]] != run) continue;
    const std::vector<NamedResults>& own = by_host[hosts[run]];
    const std::string host = hosts[run].empty() ? "unnamed" : hosts[run];
    const MachineRecord& machine = own.back().results.machine;
    if (machine.name != trend.machine.name) trend.machine.name = "mixed";
    add_node(trend.machine, machine, host);
    add_history(own, host, by_host.size(), trend);
  }
}

}  // namespace

Trend find_trend(std::vector<NamedResults> runs, double threshold) {
  std::ranges::stable_sort(runs, {}, [](const NamedResults& run) { return run.results.started; });
  Trend trend;
  trend.machine = runs.back().results.machine;
  trend.threshold = threshold;
  trend.subject = subject_of(runs.back().results);
  std::set<std::string> origins;
  for (const auto& [name, results] : runs) {
    if (results.machine.simulated != trend.machine.simulated)
      throw InputError(fmt::format("one of {} and {} is simulated and the other measured, so they have no history",
                                   name, runs.back().name));
    origins.insert(origin_of(results.machine));
  }
  if (!runs.front().results.started) trend.remarks.emplace_back("Runs that record no time come first, by name.");
  if (const std::vector<std::string> hosts = hosts_of(runs); are_side_by_side(runs, hosts)) {
    add_each_host(std::move(runs), hosts, trend);
    return trend;
  }
  if (origins.size() > 1) {
    trend.remarks.push_back("The runs are from different machines, which can be the cause of a change: " +
                            first_few(std::vector(origins.begin(), origins.end()), 3));
  }
  add_history(runs, {}, 1, trend);
  return trend;
}

}  // namespace xferlab::analysis
