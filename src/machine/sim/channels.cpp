#include "machine/sim/channels.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace xferlab::machine::sim {
namespace {

/// An end that names no node is on every one.
bool is_end(const std::optional<Device>& end, Device device) {
  return !end || (end->local() == device.local() && (!end->node || end->node == device.node.value_or(0)));
}

}  // namespace

Channels::Channels(const Fabric& fabric, const Simulation& simulation)
    : fabric_(&fabric), simulation_(&simulation), random_(simulation.seed) {
  for (const Fault& fault : simulation.faults) {
    if (fault.part.empty()) continue;
    const std::size_t before = slow_parts_.size();
    std::vector<std::string> names;
    for (std::uint32_t node = 0; node < fabric.topology().members().size(); ++node) {
      std::string name = lower_case(fault.part);
      const std::string prefix = node_prefix(node);
      for (std::size_t at = 0; (at = name.find(prefix)) != std::string::npos;) name.erase(at, prefix.size());
      const auto& parts = fabric.node(node).parts();
      for (std::uint32_t part = 0; part < parts.size(); ++part) {
        if (node == 0) names.push_back(parts[part].name());
        const auto named = directions_named(parts[part], name);
        if (named[0]) slow_parts_.emplace(Hop{node, part, false}, &fault);
        if (named[1]) slow_parts_.emplace(Hop{node, part, true}, &fault);
      }
    }
    if (slow_parts_.size() == before)
      throw InputError(fault.where, fmt::format("{} has no part '{}'{}", fabric.topology().name, fault.part,
                                                suggestion(fault.part, names)));
  }
}

void Channels::begin_round() {
  for (const auto& [way, draw] : round_draws_) ++past_rounds_[way];
  round_draws_.clear();
  directions_.clear();
  both_directions_.clear();
  compute_units_.clear();
  own_.clear();
  run_ = 0;
  ++rounds_;
}

void Channels::begin_run(executor::Epoch epoch) {
  if (epoch != run_) sample_draws_.clear();
  run_ = epoch;
}

void Channels::add_part(Hop hop, double weight, std::vector<Demand>& demands) {
  weight /= fabric_->part(hop).working_share;
  for (auto [slow, end] = slow_parts_.equal_range(hop); slow != end; ++slow) {
    if (run_ > slow->second->after && rounds_ > slow->second->after_rounds) weight /= slow->second->factor;
  }
  demands.push_back(
      {&directions_.try_emplace(hop, Channel{fabric_->gb_per_s(hop), fabric_->part(hop).rate}).first->second, weight});
}

void Channels::add_memory(Device device, double weight, std::vector<Demand>& demands) {
  add_part(fabric_->node_of(device).memory(device), weight, demands);
}

/// A slow way is slow at its narrowest link, and leaves the others to whoever else uses them.
void Channels::add_leg(Device from, Device to, const Path& path, double weight, std::vector<Demand>& demands) {
  const Fault* slow = fault(FaultKind::slow, from, to);
  const auto width = [this](Hop hop) {
    const Part& part = fabric_->part(hop);
    return std::pair(fabric_->gb_per_s(hop) == 0 ? HUGE_VAL : fabric_->gb_per_s(hop), !part.a.starts_with("gpu"));
  };
  const auto narrowest = slow != nullptr ? std::ranges::min_element(path.hops, {}, width) : path.hops.end();
  for (auto hop = path.hops.begin(); hop != path.hops.end(); ++hop) {
    add_part(*hop, hop == narrowest ? weight / slow->factor : weight, demands);
    const Part& part = fabric_->part(*hop);
    if (part.duplex_gb_per_s == 0) continue;
    demands.push_back(
        {&both_directions_.try_emplace({hop->node, hop->part}, Channel{2 * part.duplex_gb_per_s, part.duplex_rate})
              .first->second,
         weight});
  }
}

void Channels::add_route(Device by, Device from, Device to, double weight, std::vector<Demand>& demands) {
  for (const auto& [start, end] : {Way(from, by), Way(by, to)}) {
    Path path;
    fabric_->node_of(by).add_path(start, end, Links::present, path);
    add_leg(start, end, path, weight, demands);
  }
}

Channel& Channels::compute_units(Device device) {
  const std::size_t units = device.is_gpu() ? fabric_->topology().gpu_info(device).compute_units : 1;
  return compute_units_
      .try_emplace(device,
                   Channel{static_cast<double>(units) * simulation_->costs.block_gb_per_s, &Costs::block_gb_per_s})
      .first->second;
}

std::vector<std::pair<Cost, double>> Channels::limiting_times() const {
  std::vector<std::pair<Cost, double>> times;
  const auto add = [&times](const Channel& channel) {
    auto found = std::ranges::find(times, channel.source, &std::pair<Cost, double>::first);
    if (found == times.end()) found = times.insert(found, {channel.source, 0});
    found->second = std::max(found->second, channel.limiting_us);
  };
  for (const auto* channels : {&directions_, &both_directions_}) {
    for (const auto& [hop, channel] : *channels) add(channel);
  }
  for (const auto& [device, channel] : compute_units_) add(channel);
  std::ranges::for_each(own_, add);
  return times;
}

double Channels::draw(Draws& draws, const Way& way, double deviation) {
  const auto [entry, fresh] = draws.try_emplace(way, 1);
  if (fresh && deviation != 0) entry->second = std::exp(std::normal_distribution<double>(0, deviation)(random_));
  return entry->second;
}

double Channels::jitter(Device from, Device to) {
  const Noise& noise = simulation_->noise;
  const double process = draw(process_draws_, {from, to}, noise.process);
  const double round = draw(round_draws_, {from, to}, noise.round);
  return process * round * draw(sample_draws_, {from, to}, noise.sample);
}

const Fault* Channels::fault(FaultKind kind, Device from, Device to) const {
  const auto found = std::ranges::find_if(simulation_->faults, [&](const Fault& fault) {
    if (fault.kind != kind || !fault.part.empty() || !is_end(fault.from, from) || !is_end(fault.to, to)) return false;
    const auto past = past_rounds_.find({from, to});
    return run_ > fault.after && (past == past_rounds_.end() ? 0 : past->second) >= fault.after_rounds;
  });
  return found == simulation_->faults.end() ? nullptr : &*found;
}

}  // namespace xferlab::machine::sim
