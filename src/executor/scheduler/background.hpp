#pragma once

#include <span>
#include <vector>

#include "model/program.hpp"

namespace xferlab::executor {

/// Tells the queues that are timed from those that only run beside them.
class Background {
 public:
  explicit Background(const Program& program);

  [[nodiscard]] bool exists() const { return !last_.empty(); }
  // Both take the time at which each queue ended.
  [[nodiscard]] Micros foreground_end(std::span<const Micros> ends) const;
  /// Whether any part of it left the foreground to run on alone.
  [[nodiscard]] bool ended_first(std::span<const Micros> ends) const;

 private:
  std::vector<QueueId> foreground_;
  std::vector<QueueId> last_;  // of the background's queues, those that no other takes over from
};

}  // namespace xferlab::executor
