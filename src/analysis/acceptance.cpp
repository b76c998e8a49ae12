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

/// Whether its transfers are peers: equally long, over one class of link, and all started at once.
bool has_like_transfers(const CaseResult& result) {
  const auto setting = [&result](std::string_view name) { return to_string(field_value(result.info.settings, name)); };
  const Pattern pattern = pattern_of(result.info);
  const bool at_once = pattern != Pattern::none && pattern != Pattern::ping_pong &&
                       (pattern == Pattern::ring || setting("algorithm") == name_of(Algorithm::direct));
  const auto& transfers = result.transfers;
  return at_once && setting("link") != "mixed" && transfers.size() > 1 &&
         std::ranges::adjacent_find(transfers, std::not_equal_to{}, &TransferTime::moved_bytes) == transfers.end();
}

bool is_missed(const Bound& bound, double value) { return bound.is_floor ? value < bound.limit : value > bound.limit; }

std::string share_miss(double rate, double share, const Bound& bound) {
  return fmt::format("{:.4g} GB/s is {:.1f}% of its peers' median, {} {:g}%", rate, share * 100,
                     bound.is_floor ? "under" : "over", bound.limit * 100);
}

/// How the transfers that miss a bound on `of_peers` do so, slowest first.
std::vector<std::string> transfer_misses(std::vector<TransferTime> peers, const Bound& bound) {
  constexpr std::size_t kMostNamed = 8;
  std::ranges::stable_sort(peers, std::greater{}, &TransferTime::mean_us);
  std::vector<double> times(peers.size());
  std::ranges::transform(peers, times.rbegin(), &TransferTime::mean_us);
  std::vector<std::string> texts;
  std::size_t missed = 0;
  for (const TransferTime& own : peers) {
    const double share = median_without(times, own.mean_us) / own.mean_us;
    if (!is_missed(bound, share) || ++missed > kMostNamed) continue;
    const double rate = gb_per_s(static_cast<double>(own.moved_bytes), own.mean_us);
    texts.push_back(fmt::format("{} -> {}: {}", own.from, own.to, share_miss(rate, share, bound)));
  }
  if (missed > kMostNamed) texts.push_back("and " + counted(missed - kMostNamed, "other transfer"));
  return texts;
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
    for (auto& [peers, rates] : rates_) std::ranges::sort(rates);
  }

  /// How the case misses each bound that it misses.
  [[nodiscard]] std::vector<std::string> misses(const CaseResult& result, const std::vector<Bound>& bounds) const {
    const CaseInfo& info = result.info;
    if (info.status != Status::ok) return {fmt::format("{}: {}", name_of(info.status), info.reason)};
    std::vector<std::string> texts;
    for (const Bound& bound : bounds) {
      const bool of_peers = bound.metric == Metric::of_peers;
      const auto value = measure(info, bound.metric);
      if (of_peers && !value && has_like_transfers(result)) {
        std::ranges::move(transfer_misses(result.transfers, bound), std::back_inserter(texts));
      } else if (!value) {
        texts.push_back(
            fmt::format("{} cannot be judged: the case has {}", name_of(bound.metric), of_peers ? "no peer" : "none"));
      } else if (is_missed(bound, *value)) {
        texts.push_back(of_peers ? share_miss(summaries_.at(info.id).gb_per_s, *value, bound)
                                 : fmt::format("{} is {:.4g}, {} of {:g}", name_of(bound.metric), *value,
                                               bound.is_floor ? "under the floor" : "over the ceiling", bound.limit));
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
    const std::vector<double>& rates = rates_.at(peer_class(info));
    return rates.size() < 2 ? std::nullopt : std::optional(own.gb_per_s / median_without(rates, own.gb_per_s));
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
    const std::string misses = fmt::format("{}", fmt::join(judge.misses(result, *bounds->second), "; "));
    result.judgement.push_back({"expectation", std::string(misses.empty() ? "met" : "missed")});
    // A missing GPU or an unsupported case says nothing against a link.
    std::vector<Bound> on_gpus = *bounds->second;
    std::erase_if(on_gpus, [](const Bound& bound) { return bound.metric != Metric::gpus; });
    const Status status = result.info.status;
    const bool about_link =
        status == Status::ok ? judge.misses(result, on_gpus).empty() : status != Status::unsupported;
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
    if (row.a && row.verdict == Verdict::failed && row.b->status == Status::ok)
      results.findings.push_back({row.b->id, "it failed in the baseline, so it cannot be compared: " + row.a->reason});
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
