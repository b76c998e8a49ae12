#include "api/copies/crew.hpp"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "api/own_thread.hpp"
#include "executor/engines/host_clock.hpp"

namespace xferlab::copies {
namespace {

/// The threads of one call at a time. It is never destroyed.
class Crew {
 public:
  void start(std::size_t helpers, const Help& help) {
    if (threads_ < helpers) add_threads(helpers);
    {
      const std::scoped_lock lock(mutex_);
      help_ = &help;
      wanted_ = helpers;
    }
    wake_.notify_one();
  }

  /// It waits only for those that are within `help`, since an idle one may have lost its processor for long.
  void stop() {
    help_ = nullptr;
    {
      const std::scoped_lock lock(mutex_);
      wanted_ = 0;
    }
    for (Backoff backoff; working_ != 0;) backoff.wait_unless(false);
  }

 private:
  /// Threads that are started in this way take none of the program's signals.
  void add_threads(std::size_t total) {
    api::on_own_thread([&] {
      for (; threads_ < total; ++threads_) std::thread([this] { serve(); }).detach();
    });
  }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return wanted_ != 0; });
      const std::size_t more = std::min<std::size_t>(--wanted_, 3);
      lock.unlock();
      // A wake-up costs its caller microseconds, so helpers wake one another.
      for (std::size_t i = 0; i < more; ++i) wake_.notify_one();
      for (Backoff backoff; help_ != nullptr;) {
        ++working_;
        const Help* help = help_;
        const bool helped = help != nullptr && (*help)();
        --working_;
        backoff.wait_unless(helped);
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<const Help*> help_ = nullptr;
  std::size_t wanted_ = 0;
  std::size_t threads_ = 0;
  std::atomic<std::size_t> working_ = 0;
};

class Crews {
 public:
  static Crews& all() {
    static auto* const kAll = new Crews;
    return *kAll;
  }

  Crew& take() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(process_, getpid()) != process_) idle_.clear();  // a fork has left their threads behind
    if (idle_.empty()) return *made_.emplace_back(std::make_unique<Crew>());
    Crew* crew = idle_.back();
    idle_.pop_back();
    return *crew;
  }

  void put_back(Crew& crew) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(&crew);
  }

 private:
  std::mutex mutex_;
  pid_t process_ = 0;
  std::vector<std::unique_ptr<Crew>> made_;
  std::vector<Crew*> idle_;
};

}  // namespace

std::size_t spare_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::max(1U, std::thread::hardware_concurrency()) - 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed)) - 1;
}

void with_helpers(std::size_t helpers, const Help& help, const std::function<void()>& lead) {
  if (helpers == 0) {
    lead();
    return;
  }
  Crew& crew = Crews::all().take();
  const executor::ScopedHandle ending(nullptr, [&crew](void*) {
    crew.stop();
    Crews::all().put_back(crew);
  });
  crew.start(helpers, help);
  lead();
}

bool Backoff::wait_unless(bool progressed) {
  // The thread that is waited for may be on this processor, so it soon gives way.
  constexpr unsigned kSpins = 8;
  constexpr unsigned kYields = 2048;
  if (progressed) {
    waits_ = 0;
  } else if (++waits_ < kSpins) {
    for (unsigned i = 0; i < kSpins; ++i) executor::relax();
  } else if (waits_ < kSpins + kYields) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return waits_ >= kSpins + kYields;
}

}  // namespace xferlab::copies
