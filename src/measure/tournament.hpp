#pragma once

#include "machine/machine.hpp"
#include "measure/tuner.hpp"
#include "measure/tuning_space.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::measure {

/// Tunes one test, or one of its variants, size by size.
class Tournament {
 public:
  /// Candidates that break are added to `failures`.
  Tournament(const Test& test, machine::Machine& machine, const StopFlag& stop, std::vector<CaseResult>& failures)
      : test_(&test), machine_(&machine), stop_(&stop), failures_(&failures) {}

  std::optional<TunedSize> play(Bytes size, const TuningSpace& space, const ResultObserver& on_finalist);
  /// Why the plainest choice could not run.
  [[nodiscard]] const std::optional<CaseInfo>& refusal() const { return refusal_; }

 private:
  struct Entrant {
    Score score;
    planner::PlannedCase first;
  };

  static std::vector<const Entrant*> leaders_of(const std::vector<Entrant>& field);
  [[nodiscard]] Score pick_winner(const std::vector<Entrant>& final, std::size_t keys_in_base) const;
  std::vector<planner::PlannedCase> plan_choices(const TuningSpace& space, std::vector<Amendment> choices);
  std::vector<Entrant> race(const TuningSpace& space, const std::vector<Amendment>& choices,
                            const ResultObserver& on_result);

  const Test* test_;
  machine::Machine* machine_;
  const StopFlag* stop_;
  std::vector<CaseResult>* failures_;
  std::optional<Amendment> last_winner_;
  std::optional<CaseInfo> refusal_;
};

}  // namespace xferlab::measure
