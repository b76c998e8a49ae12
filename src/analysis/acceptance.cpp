#include "analysis/acceptance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analysis/culprits.hpp"
#include "analysis/pairing.hpp"
#include "analysis/statistics.hpp"
#include "parser/values.hpp"

namespace xferlab {
namespace {

/// Peers do the same job in the same way between other devices, over the same kind of link.
std::string peer_class(const CaseInfo& info) {
  std::string key = fmt::format("{}\n{}\n{}\n{}\n{}", info.test, info.variant, info.size_bytes, info.moved_bytes,
                                to_string(field_value(info.settings, "link")));
  for (const auto& [name, value] : method_of(info)) {
    const std::string text = to_string(value);
    if (!starts_with_place(text)) key += '\n' + text;
  }
  return key;
}

class Judge {
 public:
  explicit Judge(const Results& results) : results_(&results) {
    for (const auto& result : results.cases) {
      const auto summary = summarise(result);
      if (!summary) continue;
      summaries_[result.info.id] = *summary;
      rates_[peer_class(result.info)].push_back(summary->gb_per_s);
    }
  }

  /// How the case misses each bound that it misses.
  [[nodiscard]] std::vector<std::string> misses(const CaseInfo& info, const std::vector<Bound>& bounds) const {
    if (info.status != Status::ok) return {fmt::format("{}: {}", name_of(info.status), info.reason)};
    std::vector<std::string> texts;
    for (const auto& [metric, is_floor, limit] : bounds) {
      const auto value = measure(info, metric);
      if (!value) {
        texts.push_back(fmt::format("{} cannot be judged: {}", name_of(metric),
                                    metric == Metric::of_peers ? "the case has no peer" : "the case has none"));
      } else if (is_floor ? *value < limit : *value > limit) {
        const std::string rate =
            fmt::format("{:.4g} GB/s is {:.1f}% of its peers' median", summaries_.at(info.id).gb_per_s, *value * 100);
        texts.push_back(metric == Metric::of_peers
                            ? fmt::format("{}, {} {:g}%", rate, is_floor ? "under" : "over", limit * 100)
                            : fmt::format("{} is {:.4g}, {} of {:g}", name_of(metric), *value,
                                          is_floor ? "under the floor" : "over the ceiling", limit));
      }
    }
    return texts;
  }

 private:
  [[nodiscard]] std::optional<double> measure(const CaseInfo& info, Metric metric) const {
    const Summary& own = summaries_.at(info.id);
    switch (metric) {
      case Metric::gb_per_s:
        return own.gb_per_s;
      case Metric::algbw_gb_per_s:
        return own.algbw_gb_per_s;
      case Metric::busbw_gb_per_s:
        return own.busbw_gb_per_s;
      case Metric::time_us:
        return own.time_us;
      case Metric::p99_us:
        return own.p99_us;
      case Metric::speedup:
        return summaries_.contains(info.baseline) ? std::optional(summaries_.at(info.baseline).time_us / own.time_us)
                                                  : std::nullopt;
      case Metric::gpus:
        return static_cast<double>(results_->machine.gpus.size());
      case Metric::of_peers:
        break;
    }
    std::vector<double> peers = rates_.at(peer_class(info));
    peers.erase(std::ranges::find(peers, own.gb_per_s));
    return peers.empty() ? std::nullopt : std::optional(own.gb_per_s / median(peers));
  }

  const Results* results_;
  std::map<std::string, Summary> summaries_;
  std::map<std::string, std::vector<double>> rates_;
};

}  // namespace

void check_expectations(std::span<const PlannedCase> planned, Results& results) {
  std::map<std::string_view, const std::vector<Bound>*> bounds_of;
  for (const auto& one : planned) {
    if (!one.settings.expect.empty()) bounds_of[one.info.id] = &one.settings.expect;
  }
  if (bounds_of.empty()) return;
  const Judge judge(results);
  std::vector<JudgedCase> judged;
  for (auto& result : results.cases) {
    const auto bounds = bounds_of.find(result.info.id);
    if (bounds == bounds_of.end()) continue;
    const std::string misses = fmt::format("{}", fmt::join(judge.misses(result.info, *bounds->second), "; "));
    result.judgement.push_back({"expectation", std::string(misses.empty() ? "met" : "missed")});
    // A missing GPU or an unsupported case says nothing against a link.
    std::vector<Bound> on_gpus = *bounds->second;
    std::erase_if(on_gpus, [](const Bound& bound) { return bound.metric != Metric::gpus; });
    const Status status = result.info.status;
    const bool about_link =
        status == Status::ok ? judge.misses(result.info, on_gpus).empty() : status != Status::unsupported;
    judged.push_back({&result.info, misses, about_link});
  }
  const auto culprits = find_culprits(judged, results.machine);
  results.findings.insert(results.findings.end(), culprits.begin(), culprits.end());
}

void record_baseline(const Comparison& comparison, Results& results) {
  std::map<std::string_view, CaseResult*> by_id;
  for (auto& result : results.cases) by_id[result.info.id] = &result;
  for (const auto& row : comparison.rows) {
    if (row.a && row.a->status == Status::ok && !row.ratio)
      results.findings.push_back({row.a->id, "in the baseline, but not measured now"});
    if (!row.b) continue;
    const Interval interval = row.interval.value_or(Interval{});
    std::ranges::move(verdict_fields(row), std::back_inserter(by_id.at(row.b->id)->judgement));
    if (row.verdict != Verdict::worse) continue;
    results.findings.push_back(
        {row.b->id, fmt::format("{} -> {} takes {:.3f} times the baseline's time ({:.3f} to {:.3f})", row.b->from,
                                row.b->to, row.ratio.value_or(0), interval.low, interval.high)});
  }
  results.remarks.push_back(fmt::format("The baseline is {}{}; intervals are taken {}.", comparison.a_label,
                                        comparison.a_machine.simulated ? ", which is SIMULATED" : "",
                                        comparison.method));
  for (const auto& [name, before, now] : comparison.differences)
    results.remarks.push_back(fmt::format("Since the baseline, {} changed from {} to {}", name, before, now));
}

}  // namespace xferlab
