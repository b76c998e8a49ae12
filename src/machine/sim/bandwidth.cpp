#include "machine/sim/bandwidth.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace xferlab::machine::sim {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

/// Sharing out takes time in proportion to the flows, so among more than these it is done at most once in a hundredth
/// of the shortest flow's time. That can only make them end later.
constexpr std::size_t kCrowd = 512;
constexpr double kCrowdStep = 0.01;

double fair_rate(const std::vector<Demand>& demands) {
  double rate = 1e12;
  for (const auto& [channel, weight] : demands) rate = std::min(rate, channel->left / channel->load);
  return rate;
}

}  // namespace

void Flows::start(double bytes, std::vector<Demand> demands, Timeline::Event done) {
  std::erase_if(demands, [](const Demand& demand) { return demand.channel->gb_per_s == 0; });
  flows_.push_back({bytes, std::move(demands), std::move(done)});
  if (flows_.size() <= kCrowd || timeline_->now() >= next_change_) {
    finish_due();
  } else if (wake_ > next_change_) {
    wake_at(next_change_);
  }
}

std::shared_ptr<std::function<double()>> Flows::start_endless(std::vector<Demand> demands) {
  start(kEndless, std::move(demands), {});
  const auto own = std::prev(flows_.end());
  const auto stop = [this, own](const std::function<double()>* moved) {
    const std::unique_ptr<const std::function<double()>> owner(moved);
    flows_.erase(own);
    finish_due();
  };
  return {std::make_unique<std::function<double()>>([this, own] { return catch_up(), own->moved; }).release(), stop};
}

void Flows::clear() {
  flows_.clear();
  limiting_.clear();
  ++generation_;
}

void Flows::catch_up() {
  const double elapsed_us = (timeline_->now() - caught_up_).count();
  for (auto& flow : flows_) flow.moved += flow.bytes_per_us * elapsed_us;
  for (Channel* channel : limiting_) channel->limiting_us += elapsed_us;
  caught_up_ = timeline_->now();
}

/// Max-min fairness. A channel limits its flows if none of them is held tighter elsewhere; those then get their rates,
/// and the rest is shared again.
void Flows::share_out() {
  ++generation_;
  limiting_.clear();
  std::vector<Flow*> open;
  for (auto& flow : flows_) {
    open.push_back(&flow);
    for (const auto& [channel, weight] : flow.demands) {
      if (std::exchange(channel->generation, generation_) != generation_) channel->left = channel->gb_per_s * 1e3;
    }
  }
  const auto each_demand = [&open](const auto& visit) {
    for (Flow* flow : open) {
      for (const auto& [channel, weight] : flow->demands) visit(*flow, *channel, weight);
    }
  };
  while (!open.empty()) {
    each_demand([](Flow& /*flow*/, Channel& channel, double /*weight*/) { channel.load = 0, channel.limits = true; });
    each_demand([](Flow& /*flow*/, Channel& channel, double weight) { channel.load += weight; });
    for (Flow* flow : open) flow->bytes_per_us = fair_rate(flow->demands);
    each_demand([](Flow& flow, Channel& channel, double /*weight*/) {
      if (flow.bytes_per_us * channel.load < channel.left * (1 - 1e-9)) channel.limits = false;
    });
    std::erase_if(open, [this](const Flow* flow) {
      const auto limit =
          std::ranges::find_if(flow->demands, [](const Demand& demand) { return demand.channel->limits; });
      if (limit == flow->demands.end()) return flow->demands.empty();
      if (limit->channel->load != 0) limiting_.push_back(limit->channel);
      limit->channel->load = 0;
      for (const auto& [channel, weight] : flow->demands) channel->left -= flow->bytes_per_us * weight;
      return true;
    });
  }
}

void Flows::reschedule() {
  share_out();
  double soonest_us = kEndless;
  double shortest_us = kEndless;
  for (const auto& flow : flows_) {
    soonest_us = std::min(soonest_us, (flow.bytes - flow.moved) / flow.bytes_per_us);
    shortest_us = std::min(shortest_us, flow.bytes / flow.bytes_per_us);
  }
  next_change_ = timeline_->now() + Micros(flows_.size() > kCrowd ? kCrowdStep * shortest_us : 0);
  if (soonest_us != kEndless) wake_at(std::max(next_change_, timeline_->now() + Micros(soonest_us)));
}

void Flows::wake_at(Micros time) {
  timeline_->at(wake_ = time, [this, generation = ++generation_] {
    if (generation == generation_) finish_due();
  });
}

void Flows::finish_due() {
  catch_up();
  // Wide enough for the rounding of the clock, however long it has run.
  const double slack_us = 1e-7 + timeline_->now().count() * 1e-15;
  flows_.remove_if([&](Flow& flow) {
    const bool due = flow.bytes - flow.moved <= flow.bytes_per_us * slack_us;
    if (due) timeline_->after(Micros(0), std::move(flow.done));
    return due;
  });
  reschedule();
}

}  // namespace xferlab::machine::sim
