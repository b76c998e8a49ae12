#include "machine/sim/world.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <utility>

namespace xferlab::machine::sim {

void World::begin_round(const Program& program) {
  buffers = std::make_unique<Buffers>(program, simulation.real_bytes_limit);
  channels.begin_round();
  charged_us_.clear();
  working_devices_ = std::max<std::size_t>(1, working_devices(program).size());
}

void World::end_round() {
  timeline.clear();
  flows.clear();
  signals = {};
  buffers.reset();
}

Micros World::cost(Cost which, double times) {
  if (which == nullptr) return {};
  auto found = std::ranges::find(charged_us_, which, &std::pair<Cost, double>::first);
  if (found == charged_us_.end()) found = charged_us_.insert(found, {which, 0});
  found->second += simulation.costs.*which * times / static_cast<double>(working_devices_);
  return Micros(simulation.costs.*which * times);
}

Micros World::spend(Device near, Micros work) {
  if (topology.nodes.empty()) return timeline.pause(work), timeline.now();
  Micros& done = host_done_[near.node.value_or(0)];
  return done = std::max(done, timeline.now()) + work + std::exchange(unspent, {});
}

std::string World::assumptions(Micros all_runs) const {
  constexpr double kFairPart = 0.05;
  auto times = channels.limiting_times();
  times.insert(times.end(), charged_us_.begin(), charged_us_.end());
  std::vector<std::string_view> names;
  for (const auto& [name, which] : kCostNames) {
    const auto found = std::ranges::find(times, which, &std::pair<Cost, double>::first);
    if (found != times.end() && found->second > kFairPart * all_runs.count() &&
        std::ranges::count(simulation.assumed, which) != 0)
      names.emplace_back(name);
  }
  return names.empty()
             ? ""
             : fmt::format("the time rests on figures that are assumed, not fitted: {}", fmt::join(names, ", "));
}

bool Delivery::carry(Device from, Device to, Payload& payload) {
  Channels& channels = world_->channels;
  hangs = hangs || channels.fault(FaultKind::hang, from, to) != nullptr;
  jitter = std::max(jitter, channels.jitter(from, to));
  if (channels.fault(FaultKind::corrupt, from, to) != nullptr) payload.corrupt();
  return channels.fault(FaultKind::drop, from, to) == nullptr;
}

void Delivery::land() const {
  for (const auto& [address, payload] : *writes_) world_->buffers->write(address, payload);
}

}  // namespace xferlab::machine::sim
