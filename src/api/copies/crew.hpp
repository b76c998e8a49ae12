#pragma once

#include <cstddef>
#include <functional>

namespace xferlab::copies {

/// How many threads could run beside the calling one.
std::size_t spare_processors();

/// Does what it can without blocking, and says whether that was anything.
using Help = std::function<bool()>;

/// Calls `lead` on this thread. Until it returns, up to `helpers` others call `help` again and again, once they have
/// woken. They sleep between calls, are not pinned, and take no signal.
void with_helpers(std::size_t helpers, const Help& help, const std::function<void()>& lead);

/// Waits in a loop: by spinning at first, and by sleeping if that goes on.
class Backoff {
 public:
  /// Whether it has slept.
  bool wait_unless(bool progressed);

 private:
  unsigned waits_ = 0;
};

}  // namespace xferlab::copies
