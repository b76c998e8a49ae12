#include "measure/link_rates.hpp"

#include <algorithm>
#include <map>

#include "analysis/statistics.hpp"
#include "machine/fabric/fabric.hpp"
#include "parser/assignments.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {
namespace {

/// The routes that start, or end, on one link of the fabric share it. Others add up, and so does one that is relayed,
/// since its way is not known.
double capacity(const planner::Goal& goal, const LinkRates& rates, const machine::Fabric& fabric, std::size_t rank,
                bool outwards) {
  std::map<std::optional<machine::Hop>, double> ports;
  double all = 0;
  for (std::size_t peer = 0; peer < goal.ranks.size(); ++peer) {
    if (peer == rank) continue;
    const double rate = outwards ? rates.gb_per_s[rank][peer] : rates.gb_per_s[peer][rank];
    const Device own = goal.ranks[rank].device;
    machine::Path path;
    fabric.node_of(own).add_path(own, goal.ranks[peer].device, machine::Links::present, path);
    if (path.is_relayed) {
      all += rate;
    } else {
      double& port = ports[path.hops.empty() ? std::nullopt : std::optional(path.hops.front())];
      port = std::max(port, rate);
    }
  }
  for (const auto& [hop, rate] : ports) all += rate;
  return all;
}

}  // namespace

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

/// What a rank needs must come in, what others need of it must go out once, and a sum must meet before it spreads.
Floor floor_of(const planner::Goal& goal, const LinkRates& rates, const Topology& topology) {
  const std::size_t ranks = goal.ranks.size();
  std::vector<double> in(ranks);
  std::vector<std::set<Bytes>> out(ranks);
  std::set<Bytes> sums;
  double all = 0;
  const auto chunk = static_cast<double>(goal.chunk_bytes);
  for (const planner::Need& need : goal.needs) {
    in[planner::Goal::rank_of(need.to)] += chunk;
    all += chunk * static_cast<double>(need.summed && sums.insert(need.from.offset).second ? ranks - 1 : 1);
    for (const Span& source : goal.sources(need)) {
      if (planner::Goal::rank_of(source) != planner::Goal::rank_of(need.to))
        out[planner::Goal::rank_of(source)].insert(source.offset);
    }
  }
  Floor floor;
  const auto raise = [&floor](double bytes, double gb_per_s, std::string cause) {
    if (gb_per_s > 0 && bytes / gb_per_s / 1e3 > floor.us) floor = {bytes / gb_per_s / 1e3, std::move(cause)};
  };
  const machine::Fabric fabric(topology);
  double every_link = 0;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::string name = to_string(goal.ranks[rank]);
    every_link += capacity(goal, rates, fabric, rank, false);
    raise(in[rank], capacity(goal, rates, fabric, rank, false), "the links into " + name);
    raise(chunk * static_cast<double>(out[rank].size()), capacity(goal, rates, fabric, rank, true),
          "the links out of " + name);
  }
  raise(all, every_link, "all links together");
  return floor;
}

}  // namespace xferlab::measure
