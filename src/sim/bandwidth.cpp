#include "sim/bandwidth.hpp"

#include <algorithm>
#include <limits>

namespace xferlab::sim {

void Flows::start(double bytes, std::vector<Demand> demands, Timeline::Event done) {
  catch_up();
  flows_.push_back({bytes, std::move(demands), std::move(done)});
  reschedule();
}

void Flows::clear() {
  flows_.clear();
  ++generation_;
}

void Flows::catch_up() {
  const double elapsed_us = (timeline_->now() - caught_up_).count();
  for (auto& flow : flows_) flow.bytes_left -= flow.bytes_per_us * elapsed_us;
  caught_up_ = timeline_->now();
}

void Flows::reschedule() {
  for (const auto& flow : flows_) {
    for (const auto& demand : flow.demands) demand.channel->load = 0;
  }
  for (const auto& flow : flows_) {
    for (const auto& demand : flow.demands) demand.channel->load += demand.weight;
  }
  double soonest_us = std::numeric_limits<double>::infinity();
  for (auto& flow : flows_) {
    flow.bytes_per_us = std::numeric_limits<double>::infinity();
    for (const auto& demand : flow.demands) {
      flow.bytes_per_us = std::min(flow.bytes_per_us, demand.channel->gb_per_s * 1e3 / demand.channel->load);
    }
    soonest_us = std::min(soonest_us, flow.bytes_left / flow.bytes_per_us);
  }
  const std::uint64_t generation = ++generation_;
  if (flows_.empty()) return;
  timeline_->after(Micros(soonest_us), [this, generation] {
    if (generation == generation_) finish_due();
  });
}

void Flows::finish_due() {
  catch_up();
  // Wide enough for the rounding of the clock, however long it has run.
  const double slack_us = 1e-7 + timeline_->now().count() * 1e-15;
  flows_.remove_if([&](Flow& flow) {
    const bool due = flow.bytes_left <= flow.bytes_per_us * slack_us;
    if (due) timeline_->after(Micros(0), std::move(flow.done));
    return due;
  });
  reschedule();
}

}  // namespace xferlab::sim
