#include "measure/soak.hpp"

#include <set>

#include "analysis/pool.hpp"
#include "analysis/statistics.hpp"
#include "executor/cluster/wire.hpp"

namespace xferlab::measure {
namespace {

/// The nodes of a cluster must all stop at one case, so the leader's clock decides.
bool is_before(std::chrono::steady_clock::time_point start, Micros duration, executor::Team* team) {
  const bool before = std::chrono::steady_clock::now() - start < duration;
  try {
    return team == nullptr
               ? before
               : executor::from_wire<bool>(team->broadcast(executor::to_wire(before), executor::kStartUpTimeout));
  } catch (const std::exception& error) {
    team->give_up(error);
    return false;
  }
}

}  // namespace

std::vector<CaseResult> soak(Runner runner, machine::Machine& machine, std::span<const planner::PlannedCase> cases,
                             Micros duration) {
  const auto start = std::chrono::steady_clock::now();
  analysis::Pool pool;
  std::set<std::string> sound;
  for (auto rows = runner.run(cases); !rows.empty(); rows = runner.run(cases)) {
    for (auto& row : rows) {
      if (row.validated) {
        sound.insert(row.info.id);
      } else {
        sound.erase(row.info.id);
      }
      pool.add(std::move(row));
    }
    if (machine.stuck()) break;
    runner.record_traces(false);
    runner.run_only([&](const planner::PlannedCase& planned) {
      return sound.contains(planned.info.id) && !executor::job_has_failed(machine) &&
             is_before(start, duration, machine.team());
    });
  }
  return pool.rows();
}

void note_imprecision(std::span<CaseResult> rows) {
  for (auto& row : rows) {
    const auto& precision = row.info.traits.precision;
    if (row.validated && precision && !analysis::is_precise(row.rounds, *precision))
      row.info.notes.emplace_back(kImprecise);
  }
}

}  // namespace xferlab::measure
