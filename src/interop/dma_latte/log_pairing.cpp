// Cases beside the rows of DMA-Latte's output, which names no places and none of its variables.

#include <algorithm>
#include <map>
#include <set>

#include "interop/dma_latte/log.hpp"

namespace xferlab::interop {
namespace latte {
namespace {

using analysis::Pair;
using Rows = analysis::LogRules::Rows;

std::pair<double, double> allowed_ranks(const CaseInfo& row) {
  return {as_number(row.column("fewest_ranks")).value_or(0), as_number(row.column("most_ranks")).value_or(0)};
}

/// The pattern of the rows that could stand for the case; `none` for those of one copy's phases.
std::optional<Pattern> latte_pattern(const CaseInfo& own) {
  const Traits& traits = own.traits;
  if (traits.has_matrix || traits.collectives() != 1) return std::nullopt;
  if (traits.pattern != Pattern::none && traits.pattern != Pattern::p2p) return traits.pattern;
  const auto way = traits.way();
  const bool is_peer_copy = way && way->from.device.is_gpu() && way->to.device.is_gpu() && way->from != way->to &&
                            own.moved_bytes == own.size_bytes;
  return is_peer_copy ? std::optional(Pattern::none) : std::nullopt;
}

bool has_ranks_of(const CaseInfo& row, const CaseInfo& own) {
  const auto [fewest, most] = allowed_ranks(row);
  const auto ranks = static_cast<double>(own.ranks.value_or(0));
  return row.traits.pattern == Pattern::none || (ranks >= fewest && ranks <= most);
}

/// A row's partners are the cases of its executor; or, if there are none, those of any that has no row of its own.
std::vector<Pair> pair_with_latte(Rows log, Rows cases) {
  std::map<std::pair<Pattern, Bytes>, std::vector<std::size_t>> by_work;
  for (std::size_t i = 0; i < log.size(); ++i) by_work[{log[i]->traits.pattern, log[i]->size_bytes}].push_back(i);
  std::vector<std::vector<std::size_t>> partners(cases.size());
  std::set<std::size_t> taken;
  for (const bool same_executor : {true, false}) {
    const std::set<std::size_t> taken_before = taken;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const CaseInfo& own = *cases[i];
      const auto pattern = latte_pattern(own);
      if (!pattern || !partners[i].empty() || (!same_executor && own.status == Status::unsupported)) continue;
      std::ranges::copy_if(by_work[{*pattern, own.size_bytes}], std::back_inserter(partners[i]), [&](std::size_t row) {
        return has_ranks_of(*log[row], own) && !taken_before.contains(row) &&
               (!same_executor || log[row]->executor_kind == own.executor_kind);
      });
      taken.insert(partners[i].begin(), partners[i].end());
    }
  }
  std::vector<Pair> pairs;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (partners[i].empty()) pairs.push_back({std::nullopt, i});
    for (const std::size_t row : partners[i]) pairs.push_back({row, i});
  }
  for (std::size_t i = 0; i < log.size(); ++i) {
    if (!taken.contains(i)) pairs.push_back({i, std::nullopt});
  }
  return pairs;
}

/// By pattern, size and variant, or as the only rows of that pattern and size.
std::vector<Pair> pair_latte_logs(Rows a, Rows b) {
  std::vector<Pair> pairs;
  pairs.reserve(a.size());
  std::vector<bool> taken(b.size());
  for (std::size_t i = 0; i < a.size(); ++i) pairs.push_back({i, std::nullopt});
  for (const bool by_variant : {true, false}) {
    std::map<std::tuple<Pattern, Bytes, std::string>, std::array<std::vector<std::size_t>, 2>> groups;
    const auto group_of = [&](const CaseInfo& row) -> auto& {
      return groups[{row.traits.pattern, row.size_bytes, by_variant ? row.variant : ""}];
    };
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!pairs[i].b) group_of(*a[i])[0].push_back(i);
    }
    for (std::size_t i = 0; i < b.size(); ++i) {
      if (!taken[i]) group_of(*b[i])[1].push_back(i);
    }
    for (const auto& [key, rows] : groups) {
      if (rows[0].size() != 1 || rows[1].size() != 1) continue;
      const auto ours = allowed_ranks(*a[rows[0].front()]);
      const auto theirs = allowed_ranks(*b[rows[1].front()]);
      if (ours.first > theirs.second || theirs.first > ours.second) continue;
      pairs[rows[0].front()].b = rows[1].front();
      taken[rows[1].front()] = true;
    }
  }
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (!taken[i]) pairs.push_back({std::nullopt, i});
  }
  return pairs;
}

/// Why the case's time does not mean what the row's does; empty if it does.
std::string other_meaning(const CaseInfo& row, const CaseInfo& own) {
  const Traits& traits = own.traits;
  std::set<Device> gpus;
  for (const Place& place : traits.placement.all()) {
    if (place.device.is_gpu() && !place.device.node) gpus.insert(place.device);
  }
  if (row.traits.pattern != Pattern::none && gpus.size() != own.ranks)
    return "DMA-Latte has a GPU of one node for each rank, and this case has " + to_string(traits.placement);
  if (row.traits.pattern == Pattern::none && own.prelaunch)
    return "the log's phases include the launch, unlike this case's time";
  if (traits.cache != CacheState::hot || traits.has_load)
    return "DMA-Latte has no load and empties no cache, unlike this case";
  if (traits.clock == ClockChoice::gpu) return "DMA-Latte uses the host's clock, and this case the GPU's";
  return own.stand_in.empty() ? "" : "this case has " + own.stand_in;
}

/// Its clock is ours, so the intervals stay as they are.
void allow_for_latte(const CaseInfo& row, const CaseInfo& own, double /*threshold*/, analysis::Change& change) {
  if (const std::string meaning = other_meaning(row, own); !meaning.empty()) {
    change.verdict = Verdict::inconclusive;
    change.reason = "not judged: " + meaning;
  } else if (change.reason.empty()) {
    change.reason =
        "DMA-Latte does not print its variables, so check that PRELAUNCH and the others were as in this case";
  }
}

/// The row was launched in only one of its partners' ways, so a change is certain only if it shows in each of them.
void weigh_launches(std::span<const analysis::LogRules::Partner> partners) {
  std::map<std::pair<bool, bool>, std::set<Verdict>> by_launch;
  for (const auto& [row, own, change] : partners) {
    if (other_meaning(*row, *own).empty())
      by_launch[{own->prelaunch, own->prelaunch && own->multi_signal}].insert(change->verdict);
  }
  for (const auto& partner : partners) {
    analysis::Change& change = *partner.change;
    const auto agrees = [&change](const auto& launch) { return launch.second.contains(change.verdict); };
    if (change.verdict == Verdict::inconclusive || std::ranges::all_of(by_launch, agrees)) continue;
    change.verdict = Verdict::inconclusive;
    change.reason =
        "DMA-Latte may have been launched like another partner of this row; --set prelaunch and multi_signal as it had "
        "them";
  }
}

}  // namespace
}  // namespace latte

const analysis::LogRules& dma_latte_rules() {
  static constexpr analysis::LogRules kRules{
      latte::pair_with_latte, latte::pair_latte_logs, latte::allow_for_latte, 0, 1, "DMA-Latte", latte::weigh_launches};
  return kRules;
}

}  // namespace xferlab::interop
