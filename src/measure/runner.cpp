#include "measure/runner.hpp"

#include <algorithm>

namespace xferlab::measure {

std::vector<CaseResult> Runner::run(std::span<const planner::PlannedCase> cases) {
  progress_ = {};
  for (const auto& planned : cases) progress_.total += planned.settings.rounds;
  std::vector<CaseResult> results;
  while (!cases.empty() && !stopped()) {
    const std::string& baseline = cases.front().info.baseline;
    std::size_t count = 1;
    while (count < cases.size() && !baseline.empty() && cases[count].info.baseline == baseline) ++count;
    run_rivals(cases.first(count), results);
    cases = cases.subspan(count);
  }
  return results;
}

void Runner::run_rivals(std::span<const planner::PlannedCase> rivals, std::vector<CaseResult>& results) {
  std::vector<CaseRun> runs;
  runs.reserve(rivals.size());
  for (const auto& planned : rivals) {
    if (is_wanted_ && !is_wanted_(planned)) {
      progress_.done += planned.settings.rounds;
      continue;
    }
    CaseRun& run = runs.emplace_back(*machine_, planned, *stop_, pass_);
    run.keep_expected_data();
    if (run.finished() && on_result_) on_result_(run.result());
  }
  for (std::size_t round = 0; !std::ranges::all_of(runs, &CaseRun::finished) && !stopped(); ++round) {
    for (std::size_t turn = 0; turn < runs.size() && !stopped(); ++turn) {
      CaseRun& run = runs[round % 2 == 0 ? turn : runs.size() - 1 - turn];
      if (run.finished()) continue;
      if (round >= run.planned().settings.rounds) ++progress_.total;
      progress_.label = run.planned().info.id;
      if (observer_) observer_(progress_);
      ++progress_.done;
      run.add_round(traced_ && round == 0);
      if (on_result_ && run.finished()) on_result_(run.result());
    }
  }
  for (const auto& run : runs) {
    if (run.finished()) {
      results.push_back(run.result());
    } else if (*stop_ && run.rounds() > 0) {
      results.emplace_back(run.result()).info.notes.push_back("interrupted after " + counted(run.rounds(), "round"));
      if (on_result_) on_result_(results.back());
    }
    progress_.done += run.planned().settings.rounds - std::min(run.planned().settings.rounds, run.rounds());
  }
}

}  // namespace xferlab::measure
