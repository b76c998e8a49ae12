#pragma once

#include <mutex>

#include "executor/engines/gpu/guest.hpp"

namespace xferlab::binding {

/// The end of a launch. Null if it is known to have come.
using LaunchEnd = std::shared_ptr<const executor::StreamEvent>;

/// Two kernels whose blocks wait for one another could each take half of a GPU, and neither end. So all of the
/// process's launches with such a kernel take turns on each GPU. This holds the turn, while a launch is submitted.
class GpuTurns {
 public:
  explicit GpuTurns(const std::set<std::size_t>& gpus);

  /// What the launch must come after.
  [[nodiscard]] std::vector<LaunchEnd> earlier() const;
  void pass_on(const LaunchEnd& end) const;

 private:
  struct Turn;
  static Turn& turn_on(std::size_t gpu);

  std::vector<std::pair<Turn*, std::unique_lock<std::mutex>>> held_;
};

}  // namespace xferlab::binding
