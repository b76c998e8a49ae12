#pragma once

#include <deque>
#include <map>

#include "machine/machine.hpp"
#include "measure/entrant.hpp"
#include "measure/tuner.hpp"
#include "measure/tuning_history.hpp"
#include "measure/tuning_space.hpp"

namespace xferlab::measure {

/// Tunes one test, or one of its variants, size by size from the smallest. At each size, short trials find the best of
/// each engine, and a final with the description's own rounds decides between those and validates them.
class Tournament {
 public:
  /// Candidates that break are added to `failures`.
  Tournament(const Test& test, machine::Machine& machine, const StopFlag& stop, std::vector<CaseResult>& failures)
      : test_(&test), machine_(&machine), stop_(&stop), failures_(&failures) {}

  /// Nothing if no choice delivers the data, or after an interrupt.
  std::optional<TunedSize> play(Bytes size, const TuningSpace& space, const ResultObserver& on_finalist);
  /// Why the plainest choice could not run.
  [[nodiscard]] const std::optional<CaseInfo>& refusal() const { return refusal_; }

 private:
  using Entrants = std::vector<Entrant*>;

  std::optional<TunedSize> search(const TuningSpace& space, const ResultObserver& on_finalist);
  Entrants enter(const TuningSpace& space, const std::vector<Amendment>& choices);
  std::vector<planner::PlannedCase> runnable_cases(const TuningSpace& space, const Amendment& choice);
  void try_promising(Entrants entrants);
  void run_trial(Entrant& entrant);
  void keep_failures(const Entrant& entrant);
  void improve(const TuningSpace& space, const std::string& engine);
  void seek_runner_up();
  Entrants run_final(Entrant* given);
  Entrants finalists(Entrant* given);
  TunedSize conclude(const Entrants& final, const Entrant* given);
  void remember(const std::optional<TunedSize>& tuned);

  Entrants everyone();
  [[nodiscard]] Entrants likeliest_first(Entrants entrants) const;
  /// The valid ones, cheapest first.
  Entrants ranking();
  /// Null if the engine has no valid one.
  [[nodiscard]] Entrant* leader_of(const std::string& engine, const Entrants& ranked) const;
  [[nodiscard]] double least_cost(const Entrant& entrant) const;
  [[nodiscard]] double likely_cost(const Entrant& entrant) const;
  [[nodiscard]] bool may_beat(const Entrant& entrant, const Entrant& rival) const;

  const Test* test_;
  machine::Machine* machine_;
  const StopFlag* stop_;
  std::vector<CaseResult>* failures_;
  std::optional<CaseInfo> refusal_;

  // From the smaller sizes.
  TuningHistory history_;
  std::string last_winner_;
  std::map<std::string, Score> last_bests_;  // by engine

  /// All that belongs to the size in hand.
  struct Contest {
    Bytes size = 0;
    std::size_t cases = 0;  // that a choice must be able to run
    std::deque<Entrant> entrants;
    std::map<std::string, Entrant*> by_label;            // null for a choice that cannot run
    std::map<std::size_t, Entrant*> by_shape;            // its hash
    std::map<std::string, TuningHistory::Trend> trends;  // by engine
    double bound_scale = 1;                              // below 1 once the machine has beaten a bound
  } now_;
};

}  // namespace xferlab::measure
