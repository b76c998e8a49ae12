#include "analysis/acceptance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/culprits.hpp"
#include "analysis/peers.hpp"
#include "analysis/slow_runs.hpp"
#include "analysis/statistics.hpp"

namespace xferlab::analysis {
namespace {

using Slower = InExpectations::Slower;

/// A figure that is further below its floor is not worth measuring again.
constexpr double kNarrowMiss = 0.7;

/// One figure of a case, held against one expectation.
struct Reading {
  double value = 0;
  double limit = 0;
  double time_us = 0;  // of the runs that it is from
  std::optional<SlowRuns> slow_runs = {};
  const TransferTime* transfer = nullptr;
};

bool is_missed(const Expectation& expectation, const Reading& reading) {
  return expectation.is_floor ? reading.value < reading.limit : reading.value > reading.limit;
}

/// Whether its figure is a share of what healthy hardware gives.
bool is_relative(const Expectation& expectation) {
  return expectation.metric == kOfPeersMetric || is_share_of_hardware(expectation.metric) ||
         expectation.metric == kOfKnownRateMetric;
}

/// Whether a case misses it by being slow, and so can in only some of its runs.
bool guards_speed(const Expectation& expectation) {
  if (is_relative(expectation)) return expectation.is_floor;
  const ResultColumn* column = find_column(expectation.metric.name);
  return column != nullptr && column->expectations.slower == (expectation.is_floor ? Slower::falls : Slower::rises);
}

/// Several listed copies between the same two places measure that link too. Blocks and rows measure the engine.
std::optional<Way> way_of(const CaseInfo& info) {
  const auto way = info.traits.way();
  if (!way || info.traits.pattern != Pattern::none || info.traits.blocks != 1 || info.traits.strided)
    return link_of(info);
  return Way{way->from.any_memory(), way->to.any_memory()};
}

std::string transfer_name(const TransferTime& one) { return join_places(one.from) + " -> " + join_places(one.to); }

std::string figure_miss(const CaseResult& result, const Expectation& expectation, const Reading& reading) {
  const Bytes bytes = reading.transfer != nullptr ? reading.transfer->moved_bytes : result.info.moved_bytes;
  const double rate = gb_per_s(static_cast<double>(bytes), reading.time_us);
  const char* side = expectation.is_floor ? "under" : "over";
  if (expectation.metric == kOfPeersMetric && expectation.is_floor && probes_latency(result.info))
    return fmt::format("{:.4g} us is {:.3g} times its peers' median, over {:.3g} times", reading.time_us,
                       1 / reading.value, 1 / reading.limit);
  if (expectation.metric == kOfPeersMetric)
    return fmt::format("{:.4g} GB/s is {:.1f}% of its peers' median, {} {:.4g}%", rate, reading.value * 100, side,
                       reading.limit * 100);
  if (is_relative(expectation))
    return fmt::format("{:.4g} GB/s is {:.1f}% of the {:.4g} that its hardware should reach, {} {:.4g}%", rate,
                       reading.value * 100, rate / reading.value, side, reading.limit * 100);
  if (expectation.metric == kStallShareMetric && !expectation.is_floor)
    return fmt::format("it stalls in {:.3g}% of its runs, over {:.4g}%, and then takes {:.3g} times as long",
                       reading.value * 100, reading.limit * 100, reading.time_us / median_time(result.rounds));
  return fmt::format("{} is {:.4g}, {} of {:g}", expectation.metric.name, reading.value,
                     expectation.is_floor ? "under the floor" : "over the ceiling", reading.limit);
}

/// `missed` has the whole case before its slow runs, and the slowest transfer before the others.
std::string miss_text(const CaseResult& result, const Expectation& expectation, const std::vector<Reading>& missed) {
  constexpr std::size_t kMostNamed = 8;
  const Reading& first = missed.front();
  if (first.transfer == nullptr)
    return (first.slow_runs ? fmt::format("{}, ", slow_runs_words(*first.slow_runs)) : "") +
           figure_miss(result, expectation, first);
  if (first.slow_runs)
    return fmt::format("{}, it has {:.1f}% of its usual rate, under {:.4g}%; the slowest transfer is {}",
                       slow_runs_words(*first.slow_runs), first.value * 100, first.limit * 100,
                       transfer_name(*first.transfer));
  std::vector<std::string> texts;
  std::size_t all = 0;
  for (const Reading& one : missed) {
    if (!one.slow_runs && ++all <= kMostNamed)
      texts.push_back(transfer_name(*one.transfer) + ": " + figure_miss(result, expectation, one));
  }
  if (all > kMostNamed) texts.push_back("and " + counted(all - kMostNamed, "other transfer"));
  return fmt::format("{}", fmt::join(texts, "; "));
}

struct JudgedCase {
  Trial trial;
  bool is_judged = true;       // false if it was excused from every expectation
  bool is_about_parts = true;  // an unsupported case, a stand-in or a missing GPU says nothing against a link
  double nearness = 1;         // the least of its figures over their limits; 0 if more runs could not clear it
};

class Judge {
 public:
  explicit Judge(const Results& results) : results_(&results), peers_(results) {
    for (const Row& row : make_rows(results)) {
      if (row.summary) rows_[row.result] = row;
    }
  }

  [[nodiscard]] JudgedCase judge(const CaseResult& result) const {
    const CaseInfo& info = result.info;
    const auto failed = [&info](std::string reason, bool is_about_parts) {
      return JudgedCase{{&info, way_of(info), std::move(reason), HUGE_VAL}, true, is_about_parts, 0};
    };
    if (info.status != Status::ok)
      return failed(fmt::format("{}: {}", name_of(info.status), info.reason), info.status != Status::unsupported);
    if (!rows_.contains(&result)) return failed("it was not run", false);
    // PCIe can be as fast as the link that it stands in for, until a second copy needs it.
    if (!info.ceiling.absence.empty() && std::ranges::any_of(info.traits.expectations, is_relative))
      return failed(info.ceiling.absence, true);

    JudgedCase judged{{&info, way_of(info)}, false};
    std::vector<std::string> texts;
    for (const Expectation& expectation : info.traits.expectations) {
      if (std::string text = apply(result, expectation, judged); !text.empty()) texts.push_back(std::move(text));
    }
    judged.trial.miss = fmt::format("{}", fmt::join(texts, "; "));
    // A case that is judged only on its stalls has still not shown its speed.
    judged.is_judged = judged.is_judged || !texts.empty();
    if (judged.trial.time_us == 0) judged.trial.time_us = median_time(result.rounds);
    return judged;
  }

  /// Its transfers, if they show which NIC is slow; else the case as a whole.
  void add_trials(const CaseResult& result, const Trial& whole, std::vector<Trial>& all) const {
    const auto& expectations = result.info.traits.expectations;
    const auto floor = std::ranges::find_if(expectations, [](const Expectation& expectation) {
      return expectation.metric == kOfPeersMetric && expectation.is_floor;
    });
    std::vector<Trial> own;
    if (floor != expectations.end() && std::isfinite(whole.time_us) && is_among_nics(result.info) &&
        has_like_transfers(result)) {
      for (const Reading& one : transfer_readings(result, *floor)) {
        const bool missed = !whole.miss.empty() && is_missed(*floor, one);
        const Way way{one.transfer->from.front().any_memory(), one.transfer->to.front().any_memory()};
        own.push_back(
            {&result.info, way, missed ? figure_miss(result, *floor, one) : "", one.time_us, one.value, true});
      }
    }
    if (std::ranges::all_of(own, &std::string::empty, &Trial::miss)) {
      all.push_back(whole);
      if (!whole.miss.empty()) return;
    }
    std::ranges::move(own, std::back_inserter(all));
  }

 private:
  /// How the case misses the expectation, if it does.
  std::string apply(const CaseResult& result, const Expectation& expectation, JudgedCase& judged) const {
    constexpr std::size_t kFewestSureStalls = 6;
    // A floor on the rate that is set for a whole health check is not meant for its short copies.
    const bool of_rate = expectation.metric == kRateMetric || is_share_of_hardware(expectation.metric);
    if (of_rate && expectation.is_floor && probes_latency(result.info)) return {};
    std::vector<Reading> readings = readings_of(result, expectation);
    if (readings.empty() && expectation.where_known) return {};
    judged.is_judged = judged.is_judged || expectation.metric != kStallShareMetric || !expectation.where_known;
    if (const std::string& stand_in = result.info.stand_in; !stand_in.empty() && expectation.metric != kGpusMetric) {
      judged.is_about_parts = false;
      return fmt::format("{} is missed, since it ran with {}", expectation.key(), stand_in);
    }
    if (result.info.partly_validated && expectation.metric != kGpusMetric) {
      judged.is_about_parts = false;
      return fmt::format("{} is missed, since only part of its data can be validated", expectation.key());
    }
    if (readings.empty()) {
      judged.is_about_parts = false;
      return fmt::format("{} cannot be judged: the case has {}", expectation.metric.name,
                         expectation.metric == kOfPeersMetric ? "no peer" : "none");
    }

    const bool of_stalls = expectation.metric == kStallShareMetric && !expectation.is_floor;
    Trial& trial = judged.trial;
    for (const Reading& one : readings) {
      if (!guards_speed(expectation) && !of_stalls) break;
      trial.time_us = std::max(trial.time_us, one.time_us);
      if (is_relative(expectation)) {
        trial.share = std::min(trial.share, one.value);
      } else if (is_missed(expectation, one)) {
        const double of_limit = expectation.is_floor ? one.value / one.limit : one.limit / one.value;
        trial.share = std::min(trial.share, of_stalls ? median_time(result.rounds) / one.time_us : of_limit);
      }
    }
    std::erase_if(readings, [&expectation](const Reading& one) { return !is_missed(expectation, one); });
    if (readings.empty()) return {};
    if (expectation.metric == kGpusMetric) judged.is_about_parts = false;
    double nearness = 0;
    if (expectation.allow_noise && guards_speed(expectation))
      nearness = readings.front().value / readings.front().limit;
    if (expectation.allow_noise && of_stalls && stalls_of(result.rounds).count < kFewestSureStalls)
      nearness = kNarrowMiss;
    judged.nearness = std::min(judged.nearness, nearness);
    // The tighter of the two floors on one figure says it all.
    const bool is_said = is_share_of_hardware(expectation.metric) && misses_known_rate(result);
    return is_said ? "" : miss_text(result, expectation, readings);
  }

  [[nodiscard]] bool misses_known_rate(const CaseResult& result) const {
    return std::ranges::any_of(result.info.traits.expectations, [&](const Expectation& expectation) {
      return expectation.metric == kOfKnownRateMetric &&
             std::ranges::any_of(readings_of(result, expectation),
                                 [&](const Reading& one) { return is_missed(expectation, one); });
    });
  }

  /// Over the whole case, and then in its slow runs. None if it has no such figure.
  [[nodiscard]] std::vector<Reading> readings_of(const CaseResult& result, const Expectation& expectation) const {
    std::vector<Reading> readings;
    if (const auto whole = read(result, expectation, std::nullopt)) readings.push_back(*whole);
    const bool by_transfers = readings.empty() && expectation.metric == kOfPeersMetric && has_like_transfers(result);
    if (by_transfers) readings = transfer_readings(result, expectation);
    for (const SlowRuns kind : kSlowRuns) {
      if (readings.empty() || !guards_speed(expectation) || !has_slow_runs(result.rounds, kind)) continue;
      // Transfers keep only their means, so there slow runs are held against the case's own usual time.
      const double time = slow_runs_time(result.rounds, kind);
      const Reading slowest = readings.front();
      const Reading usual{median_time(result.rounds) / time, slowest.limit, time, kind, slowest.transfer};
      readings.push_back(by_transfers ? usual : read(result, expectation, kind).value_or(usual));
    }
    return readings;
  }

  /// The slowest first.
  [[nodiscard]] std::vector<Reading> transfer_readings(const CaseResult& result, const Expectation& expectation) const {
    std::vector<Reading> readings;
    for (const TransferTime& one : result.transfers) {
      const PeerTimes& peers = peers_.transfers(result.info, one);
      const auto share = peers.share(one.mean_us, one.mean_us);
      if (share && !one.from.empty() && !one.to.empty())
        readings.push_back({*share, limit_in_force(expectation, result.info, peers.scatter()), one.mean_us, {}, &one});
    }
    std::ranges::stable_sort(readings, {}, &Reading::value);
    return readings;
  }

  [[nodiscard]] std::optional<Reading> read(const CaseResult& result, const Expectation& expectation,
                                            std::optional<SlowRuns> slow) const {
    const CaseInfo& info = result.info;
    const Row& row = rows_.at(&result);
    const Summary own = row.summary.value_or(Summary{});
    const double time = slow ? slow_runs_time(result.rounds, *slow) : own.time_us;
    const auto reading = [&](std::optional<double> value, double scatter = 0) {
      return value ? std::optional(Reading{*value, limit_in_force(expectation, info, scatter), time, slow})
                   : std::nullopt;
    };
    if (expectation.metric == kGpusMetric) return reading(static_cast<double>(results_->machine.gpus.size()));
    if (expectation.metric == kStallShareMetric) {
      const Stalls stalls = stalls_of(result.rounds);
      return Reading{stalls.share, expectation.limit, std::max(time, stalls.time_us)};
    }
    if (expectation.metric == kOfKnownRateMetric)
      return info.ceiling.trust == RateTrust::reached ? reading(info.ceiling.us.value_or(0) / time) : std::nullopt;
    if (expectation.metric == kOfPeersMetric) {
      // Every link has a slowest fifth, so that is held against the others'.
      const bool of_fifths = slow == SlowRuns::slowest_fifth;
      const PeerTimes& peers = of_fifths ? peers_.slowest_fifths(info) : peers_.medians(info);
      return reading(peers.share(of_fifths ? time : own.time_us, time), peers.scatter());
    }
    const ResultColumn& column = *find_column(expectation.metric.name);
    // A row of latency shows no rate, but it has one to judge.
    const auto figure = expectation.metric == kRateMetric ? std::optional(own.gb_per_s) : as_number(column.get(row));
    if (!figure || column.expectations.slower == Slower::unknown) return reading(figure);
    return reading(*figure * (column.expectations.slower == Slower::falls ? own.time_us / time : time / own.time_us));
  }

  const Results* results_;
  PeerClasses peers_;
  std::map<const CaseResult*, Row> rows_;  // of the cases that ran
};

void add_note(CaseResult& result, std::string_view note) {
  if (std::ranges::count(result.info.notes, Note(note)) == 0) result.info.notes.emplace_back(note);
}

void note_short_tail(CaseResult& result) {
  constexpr std::string_view kNote = "with under 100 undisturbed runs, p99_us is little more than the slowest of them";
  if (std::ranges::count(result.info.traits.expectations, kTailMetric, &Expectation::metric) == 0) return;
  if (const auto summary = summarise(result); summary && !summary->has_tail) add_note(result, kNote);
}

bool has_expectations(const CaseResult& result) { return !result.info.traits.expectations.empty(); }

}  // namespace

void check_expectations(Results& results) {
  if (std::ranges::none_of(results.cases, has_expectations)) {
    const auto lapsed = std::ranges::find_if(results.skipped, &Omission::lapses);
    if (lapsed != results.skipped.end() && results.findings.empty() && !results.interrupted)
      results.findings.push_back(
          {lapsed->test, "the run has expectations and judged none; " + lapsed->reason, FindingKind::unjudged});
    return;
  }
  const Judge judge(results);
  std::vector<Trial> trials;
  std::vector<Finding> others;
  std::set<std::string> told;
  bool any_judged = false;
  for (auto& result : results.cases) {
    if (!has_expectations(result)) continue;
    const JudgedCase own = judge.judge(result);
    if (!own.is_judged) {
      add_note(result, "its speed was not judged: it has no peer of its kind, and its hardware's rate is unknown");
      continue;
    }
    any_judged = true;
    const std::string& miss = result.judgement.misses = own.trial.miss;
    result.judgement.met = miss.empty();
    note_short_tail(result);
    if (own.is_about_parts) {
      judge.add_trials(result, own.trial, trials);
    } else if (told.insert(miss).second) {
      others.push_back({result.info.id, miss});
    }
  }
  if (!any_judged)
    results.findings.push_back({results.cases.front().info.test,
                                "the run has expectations and judged none: no case has a peer or a known rate",
                                FindingKind::unjudged});
  std::ranges::move(find_culprits(trials, results.machine), std::back_inserter(results.findings));
  std::ranges::move(others, std::back_inserter(results.findings));
}

std::vector<std::string> marginal_misses(const Results& results) {
  const Judge judge(results);
  std::multimap<double, std::string, std::greater<>> nearest;
  for (const CaseResult& result : results.cases) {
    const double nearness = judge.judge(result).nearness;
    if (nearness >= kNarrowMiss && nearness < 1) nearest.emplace(nearness, result.info.id);
  }
  std::vector<std::string> ids;
  ids.reserve(nearest.size());
  for (const auto& entry : nearest) ids.push_back(entry.second);
  return ids;
}

}  // namespace xferlab::analysis
