#pragma once

#include <vector>

#include "interop/msccl/algo.hpp"

namespace xferlab::interop::msccl {

/// What the blocks, the waits and the messages say of the order of steps. A send does not wait for its receive.
class StepOrder {
 public:
  /// Throws InputError for a deadlock.
  explicit StepOrder(const Algo& algo);

  /// As they would run if each took the same time.
  [[nodiscard]] const std::vector<StepId>& steps() const { return steps_; }
  /// Whether `earlier`, which comes first in steps(), does so in every run.
  bool precedes(StepId earlier, StepId later);

 private:
  [[noreturn]] void reject_deadlock(const std::vector<std::size_t>& unmet) const;

  const Algo* algo_;
  std::vector<std::vector<StepId>> causes_;
  std::vector<StepId> steps_;
  std::vector<std::size_t> positions_;
  std::vector<std::size_t> last_search_;  // that reached each step
  std::size_t searches_ = 0;
  std::size_t visits_ = 0;
};

}  // namespace xferlab::interop::msccl
