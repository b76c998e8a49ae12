#pragma once

#include "api/binding/bound_memory.hpp"
#include "api/binding/gpu_turns.hpp"
#include "api/copies/guest.hpp"
#include "executor/scheduler/session.hpp"

namespace xferlab::binding {

/// A session of a bound case, whose runs go in the order of the caller's stream. One thread at a time may use it, and
/// its last launch must have ended before it is destroyed.
class Launcher {
 public:
  Launcher(const BoundCase& bound, const std::shared_ptr<const BoundMemory>& memory,
           std::optional<std::size_t> max_blocks);

  /// Runs after `last`, and puts its own end there. `stream` is null if no stream can be at work on the buffers.
  /// If it throws, the launcher must be destroyed, which stops its queues.
  void launch(const copies::CallStream* stream, LaunchEnd& last);

  [[nodiscard]] bool blocks() const { return !handover_; }
  /// Signals hold the number of a run in 32 bits, so a session cannot go on for ever.
  [[nodiscard]] bool is_worn_out() const { return session_.runs() >= std::size_t{1} << 30U; }

 private:
  void hand_over(const copies::CallStream& stream, const executor::Handover& handover, LaunchEnd& last);

  const BoundCase* bound_;
  Program program_;
  std::set<std::size_t> waiting_kernels_;  // their GPUs
  StopFlag never_ = false;
  executor::Session session_;
  std::optional<executor::Handover> handover_;
};

}  // namespace xferlab::binding
