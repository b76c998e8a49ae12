#pragma once

#include <vector>

#include "executor/engines/engine.hpp"
#include "executor/grouping.hpp"
#include "executor/scheduler/critical_path.hpp"
#include "model/trace.hpp"

namespace xferlab::executor {

/// Builds the timeline of one run from what the host can see: its own calls, the signals, and how far each engine says
/// that its queues have got. Commands that pass between two looks share a span, since nothing tells them apart.
class TraceRecorder {
 public:
  TraceRecorder(const Program& program, std::span<QueueSet* const> engine_of, Workspace& workspace, Clock& clock,
                Epoch epoch);

  // The host did these from `since` until now.
  void triggered(Micros since);
  void submitted(const Submission& submission, Micros since);
  /// Where there are more signals than that, they take turns, and each queue's next ones are read as well.
  void look(std::size_t most_signals = 256);
  /// Puts it into words, which would have been too slow during the run.
  [[nodiscard]] Trace finish() const;

 private:
  using Event = TraceEvent;
  struct QueueState {
    std::size_t submitted = 0;
    std::size_t done = 0;
    Micros since{};
    std::vector<std::size_t> signals;  // its commands that write one
    std::size_t signalled = 0;         // just past the last of those that has been seen
  };

  [[nodiscard]] std::size_t commands_done(QueueId id) const;
  bool has_come(SignalId id);
  void look_at_next_signals(QueueId id);

  const Program* program_;
  std::span<QueueSet* const> engine_of_;
  Workspace* workspace_;
  Clock* clock_;
  Epoch epoch_;
  Micros origin_{};
  std::vector<QueueState> queues_;
  std::vector<std::vector<Position>> writers_;  // of each signal
  std::vector<bool> seen_;
  SignalId turn_ = 0;
  std::vector<Event> events_;
};

}  // namespace xferlab::executor
