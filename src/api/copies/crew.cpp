#include "api/copies/crew.hpp"

#include <sched.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include "executor/engines/host_clock.hpp"

namespace xferlab::copies {
namespace {

using Help = std::function<void(const std::atomic<bool>&)>;

/// The threads of one call at a time. It is never destroyed.
class Crew {
 public:
  void start(std::size_t helpers, const Help& help) {
    for (; threads_ < helpers; ++threads_) add_thread();
    over_ = false;
    {
      const std::scoped_lock lock(mutex_);
      help_ = &help;
      wanted_ = helpers;
    }
    wake_.notify_one();
  }

  void stop() {
    over_ = true;
    {
      const std::scoped_lock lock(mutex_);
      wanted_ = 0;
    }
    for (Backoff backoff; working_ != 0;) backoff.wait();
  }

 private:
  void add_thread() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS);  // a bad pointer must still reach the program's own handler
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const executor::ScopedHandle restore(nullptr, [&before](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    std::thread([this] { serve(); }).detach();
  }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return wanted_ != 0; });
      ++working_;
      const std::size_t more = std::min<std::size_t>(--wanted_, 3);
      const Help& help = *help_;
      lock.unlock();
      // A wake-up costs its caller microseconds, so helpers wake one another.
      for (std::size_t i = 0; i < more; ++i) wake_.notify_one();
      help(over_);
      --working_;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  const Help* help_ = nullptr;
  std::size_t wanted_ = 0;
  std::size_t threads_ = 0;
  std::atomic<std::size_t> working_ = 0;
  std::atomic<bool> over_ = false;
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
  if (helpers == 0) return lead();
  Crew& crew = Crews::all().take();
  const executor::ScopedHandle ending(nullptr, [&crew](void*) {
    crew.stop();
    Crews::all().put_back(crew);
  });
  crew.start(helpers, help);
  lead();
}

bool Backoff::wait() {
  constexpr unsigned kSpins = 2048;
  constexpr unsigned kYields = 2048;
  if (++waits_ < kSpins) {
    executor::relax();
  } else if (waits_ < kSpins + kYields) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  return waits_ >= kSpins + kYields;
}

}  // namespace xferlab::copies
