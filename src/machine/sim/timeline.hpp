#pragma once

#include <functional>
#include <map>

#include "machine/machine.hpp"

namespace xferlab::machine::sim {

/// A virtual clock. Time passes only while the host waits or works, and the events that fall due run meanwhile.
class Timeline final : public executor::Clock {
 public:
  using Event = std::function<void()>;

  Micros now() override { return now_; }

  bool wait_until(const std::function<bool()>& done, Micros deadline) override {
    while (!done()) {
      if (events_.empty() || events_.begin()->first > deadline) {
        now_ = std::max(now_, deadline);
        return false;
      }
      auto next = events_.extract(events_.begin());
      now_ = next.key();
      next.mapped()();
    }
    return true;
  }

  executor::Guard watch(std::function<void()> /*check*/) override { return nullptr; }

  /// Events of one moment run in the order in which they were added.
  void at(Micros time, Event event) { events_.emplace(std::max(time, now_), std::move(event)); }
  void after(Micros delay, Event event) { at(now_ + delay, std::move(event)); }
  void clear() { events_.clear(); }

 private:
  Micros now_{0};
  std::multimap<Micros, Event> events_;
};

}  // namespace xferlab::machine::sim
