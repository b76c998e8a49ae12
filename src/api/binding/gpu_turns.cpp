#include "api/binding/gpu_turns.hpp"

#include <map>

namespace xferlab::binding {

struct GpuTurns::Turn {
  std::mutex mutex;
  std::weak_ptr<const executor::StreamEvent>
      last;  // which its plan keeps until it has come, or its next has taken its place
};

GpuTurns::Turn& GpuTurns::turn_on(std::size_t gpu) {
  static std::mutex mutex;
  static auto* const kTurns = new std::map<std::size_t, Turn>;  // other threads may launch while the process exits
  const std::scoped_lock lock(mutex);
  return (*kTurns)[gpu];
}

GpuTurns::GpuTurns(const std::set<std::size_t>& gpus) {
  for (const std::size_t gpu : gpus) {
    Turn& turn = turn_on(gpu);
    held_.emplace_back(&turn, turn.mutex);
  }
}

std::vector<LaunchEnd> GpuTurns::earlier() const {
  std::vector<LaunchEnd> ends;
  ends.reserve(held_.size());
  for (const auto& [turn, lock] : held_) ends.push_back(turn->last.lock());
  return ends;
}

void GpuTurns::pass_on(const LaunchEnd& end) const {
  for (const auto& [turn, lock] : held_) turn->last = end;
}

}  // namespace xferlab::binding
