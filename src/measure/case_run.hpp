#pragma once

#include <vector>

#include "machine/machine.hpp"
#include "measure/observations.hpp"
#include "measure/rounds/expected_data.hpp"
#include "planner/planned_case.hpp"

namespace xferlab::measure {

inline constexpr const char* kImprecise = "the budget ended before the precision was reached";

/// Says that a run is one pass of several, which settle `precision` between them.
struct Pass {
  std::size_t process = 0;
};

Note assumed_costs_note(const CaseResult& result);

/// One case's rounds so far. Whatever goes wrong in a round becomes the case's status.
class CaseRun {
 public:
  CaseRun(machine::Machine& machine, const planner::PlannedCase& planned, const StopFlag& stop,
          std::optional<Pass> pass = {});

  /// Leaves out the untimed runs that find what moved the bytes, and which assumed costs matter.
  void make_trial() { is_trial_ = true; }
  /// Saves each round from working out the expected data, at the cost of as much memory as the plan takes.
  void keep_expected_data() { keeps_expected_data_ = true; }
  /// Does nothing once the case has failed. An interrupted round leaves no mark.
  void add_round(bool traced = false);

  [[nodiscard]] bool ok() const { return result_.info.status == Status::ok; }
  [[nodiscard]] std::size_t rounds() const { return result_.rounds.size(); }
  /// Whether it has had its rounds, and with `precision` has reached that or spent its budget.
  [[nodiscard]] bool finished() const;
  [[nodiscard]] const planner::PlannedCase& planned() const { return *planned_; }
  [[nodiscard]] CaseResult result() const;

 private:
  /// A round, with the runs that stamp its phases.
  struct WholeRound {
    RoundOutcome outcome;
    std::vector<Phases> phases;
    Micros time;  // on the machine's clock
  };

  void measure(bool traced);
  WholeRound run_whole_round(std::uint64_t salt, bool traced);
  WholeRound repeat_round(const WholeRound& round);
  void add_transfer_times(const std::vector<Micros>& queue_times);
  [[nodiscard]] bool precise() const;
  void fail(Status status, const std::exception& error);
  void fail_with_job(const executor::JobFailure& failure);
  [[nodiscard]] const Program& program() const { return share_ ? *share_ : planned_->program(); }
  [[nodiscard]] std::vector<TransferTime> transfer_times() const;

  machine::Machine* machine_;
  const planner::PlannedCase* planned_;
  std::optional<Program> share_;  // this node's part, unless the case already holds only that
  const StopFlag* stop_;
  std::optional<Pass> pass_;
  bool is_trial_ = false;
  bool keeps_expected_data_ = false;
  std::optional<ExpectedData> expected_data_;
  CaseResult result_;
  std::optional<WholeRound> repeating_;  // a simulated round that every further one would equal
  std::vector<double> submit_us_;
  std::vector<Phases> phases_;
  std::vector<double> transfer_sums_us_;
  std::vector<std::vector<double>> transfer_samples_us_;
  std::size_t summed_runs_ = 0;
  Observations observations_;
  Micros spent_{};
};

}  // namespace xferlab::measure
