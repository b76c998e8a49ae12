#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

namespace xferlab::copies {

/// How many threads could run beside the calling one.
std::size_t spare_processors();

/// Calls `lead` on this thread, and `help` on up to `helpers` others that wake before it has returned. They must leave
/// once `over` is set. The threads sleep between calls, are not pinned, and take no signal.
void with_helpers(std::size_t helpers, const std::function<void(const std::atomic<bool>& over)>& help,
                  const std::function<void()>& lead);

/// Waits in a loop: by spinning at first, and by sleeping if that goes on.
class Backoff {
 public:
  /// Whether it has slept.
  bool wait();
  void reset() { waits_ = 0; }

 private:
  unsigned waits_ = 0;
};

}  // namespace xferlab::copies
