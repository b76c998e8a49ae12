#include "measure/link_rates.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/statistics.hpp"
#include "parser/assignments.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {

bool LinkRates::are_unequal() const {
  constexpr double kAlike = 0.85;
  std::vector<double> all;
  for (const auto& row : gb_per_s) std::ranges::remove_copy(row, std::back_inserter(all), 0.0);
  return std::ranges::min(all) < kAlike * std::ranges::max(all);
}

std::optional<LinkRates> measure_links(const PlaceList& ranks, EngineKind engine, machine::Machine& machine,
                                       const StopFlag& stop, std::vector<CaseResult>& failures) {
  constexpr std::size_t kMostRanks = 16;
  std::set<Device> gpus;
  for (const Place& place : ranks.all()) {
    if (place.device.is_gpu()) gpus.insert(place.device);
  }
  if (gpus.size() != ranks.size() || gpus.size() < 3 || gpus.size() > kMostRanks || !machine.topology().nodes.empty())
    return std::nullopt;
  // The difference between two sizes leaves the fixed costs out, and a gang leaves out the limit of one copy engine.
  Description pairs;
  Test& test = pairs.tests.emplace_back();
  test.name = "test1";
  test.body.settings = {parser::assign(&Work::pattern, Pattern::p2p),
                        parser::assign(&Work::ranks, {std::nullopt, ranks}),
                        parser::assign_each(&Work::size, {16 * kMiB, 256 * kMiB}),
                        parser::assign(&Method::engine, engine),
                        parser::assign_option("gang", {true}),
                        parser::assign(&Measurement::iterations, 5),
                        parser::assign(&Measurement::warmup, 1),
                        parser::assign(&Measurement::rounds, 1)};
  std::map<std::pair<std::size_t, std::size_t>, std::pair<Bytes, double>> smaller;  // bytes and time
  LinkRates rates{std::vector(ranks.size(), std::vector<double>(ranks.size()))};
  const auto rank_at = [&ranks](const Place& place) {
    return static_cast<std::size_t>(std::ranges::find(ranks.all(), place) - ranks.all().begin());
  };
  const std::vector<CaseResult> results = Runner(machine, stop).run(planner::plan_run(pairs, machine.topology()).cases);
  if (stop) return std::nullopt;
  std::ranges::copy_if(results, std::back_inserter(failures),
                       [](const CaseResult& one) { return !one.validated && one.info.status != Status::unsupported; });
  for (const CaseResult& result : results) {
    const auto summary = analysis::summarise(result);
    const auto way = result.info.traits.way();
    if (!summary || !way) return std::nullopt;
    const std::pair link(rank_at(way->from), rank_at(way->to));
    const auto [first, fresh] = smaller.try_emplace(link, result.info.size_bytes, summary->time_us);
    const auto [bytes, us] = first->second;
    if (!fresh && summary->time_us <= us) return std::nullopt;
    if (!fresh)
      rates.gb_per_s[link.first][link.second] =
          analysis::gb_per_s(static_cast<double>(result.info.size_bytes - bytes), summary->time_us - us);
  }
  return rates;
}

}  // namespace xferlab::measure
