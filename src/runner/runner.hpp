#pragma once

#include <functional>
#include <span>

#include "model/results.hpp"
#include "scheduler/session.hpp"

namespace xferlab {

struct Progress {
  std::size_t rounds_done = 0;
  std::size_t rounds_in_all = 0;
  std::string_view case_id;
};

/// Runs cases on one machine, and turns whatever goes wrong in one into its status.
class Runner {
 public:
  using Observer = std::function<void(const Progress&)>;

  Runner(Machine& machine, const StopFlag& stop, Observer observer = {});

  /// Rivals take their rounds in turn, in alternating order, so that drift does not favour one. After an interrupt only
  /// the cases that had finished are returned.
  std::vector<CaseResult> run(std::span<const PlannedCase> cases);

 private:
  struct Tally;

  void run_rivals(std::span<const PlannedCase> rivals, std::vector<CaseResult>& results);
  void add_round(const PlannedCase& planned, Tally& tally);

  Machine* machine_;
  const StopFlag* stop_;
  Observer observer_;
  Progress progress_;
  std::uint64_t next_salt_;
};

MachineRecord record_machine(const Topology& topology);

}  // namespace xferlab
