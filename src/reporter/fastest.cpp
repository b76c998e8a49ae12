#include "reporter/fastest.hpp"

#include "parser/keys.hpp"

#include <algorithm>
#include <map>

namespace xferlab {
namespace {

/// All that a row's rivals must share with it.
std::string job_of(const CaseInfo& info) {
  std::string job =
      fmt::format("{} {} {} {}", name_of(info.traits.pattern), info.size_bytes, info.traits.blocks, info.stand_in);
  for (const auto& [name, value] : info.settings.all()) {
    const Key* key = key_of_column(name);
    const bool tells = key == nullptr ? name.starts_with("each_") : key->tells_jobs_apart() || key->given;
    if (tells && name != "pattern" && name != "goal") job += '\n' + to_string(value);
  }
  return job;
}

}  // namespace

std::vector<Row> fastest_rows(std::span<const Row> rows) {
  constexpr std::size_t kFewRows = 30;
  constexpr std::size_t kLeastRivals = 3;
  const auto is_alike = [first = rows.begin()](const Row& row) {
    const CaseInfo& info = row.result->info;
    return info.ranks && !is_pairwise(info.traits.pattern) && info.traits.pattern == first->result->info.traits.pattern;
  };
  if (rows.empty() || !std::ranges::all_of(rows, is_alike)) return {};
  if (rows.size() <= kFewRows && rows.front().result->info.test == rows.back().result->info.test) return {};
  std::vector<Row> fastest;
  std::map<std::string, std::size_t> places;
  for (const Row& row : rows) {
    if (!row.summary) continue;
    const auto [place, fresh] = places.try_emplace(job_of(row.result->info), fastest.size());
    if (fresh) fastest.push_back(row);
    Row& best = fastest[place->second];
    if (best.summary && row.summary->time_us < best.summary->time_us) best = row;
  }
  return fastest.size() * kLeastRivals <= rows.size() ? fastest : std::vector<Row>();
}

}  // namespace xferlab
