#include "reporter/fastest.hpp"

#include <algorithm>
#include <map>

#include "planner/cases/job_key.hpp"

namespace xferlab::reporter {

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
    const CaseInfo& info = row.result->info;
    const auto [place, fresh] =
        places.try_emplace(planner::job_key(info, Sameness::circumstances) + info.stand_in, fastest.size());
    if (fresh) fastest.push_back(row);
    Row& best = fastest[place->second];
    if (best.summary && row.summary->time_us < best.summary->time_us) best = row;
  }
  return fastest.size() * kLeastRivals <= rows.size() ? fastest : std::vector<Row>();
}

}  // namespace xferlab::reporter
