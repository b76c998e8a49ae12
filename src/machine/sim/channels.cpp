#include "machine/sim/channels.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace xferlab::machine::sim {
namespace {

/// An end that names no node is on every one.
bool is_end(const std::optional<Device>& end, Device device) {
  return !end || (end->local() == device.local() && (!end->node || end->node == device.node.value_or(0)));
}

void add_delay(const Fault& fault, Route& route) {
  if (std::ranges::count(route.delays, &fault) == 0) route.delays.push_back(&fault);
}

}  // namespace

Micros Route::delay() const {
  Micros total{};
  for (const Fault* fault : delays) total += fault->time;
  return total;
}

Channels::Channels(const Fabric& fabric, const Simulation& simulation)
    : fabric_(&fabric), simulation_(&simulation), random_(simulation.seed) {
  for (const Fault& fault : simulation.faults) {
    counts_rounds_ = counts_rounds_ || fault.after_rounds != 0;
    if (fault.part.empty()) continue;
    const std::size_t before = part_faults_.size();
    std::vector<std::string> names;
    for (std::uint32_t node = 0; node < fabric.topology().members().size(); ++node) {
      std::string name = lower_case(fault.part);
      const std::string prefix = node_prefix(node);
      for (std::size_t at = 0; (at = name.find(prefix)) != std::string::npos;) name.erase(at, prefix.size());
      const auto& parts = fabric.node(node).parts();
      for (std::uint32_t part = 0; part < parts.size(); ++part) {
        if (node == 0) names.push_back(parts[part].name());
        const auto named = directions_named(parts[part], name);
        if (named[0]) part_faults_.emplace(Hop{node, part, false}, &fault);
        if (named[1]) part_faults_.emplace(Hop{node, part, true}, &fault);
      }
    }
    if (part_faults_.size() == before)
      throw InputError(fault.where, fmt::format("{} has no part '{}'{}", fabric.topology().name, fault.part,
                                                suggestion(fault.part, names)));
  }
}

void Channels::begin_round() {
  for (const Way& way : std::exchange(used_ways_, {})) ++past_rounds_[way];
  has_broadcasts_ = false;
  round_draws_.clear();
  channels_.clear();
  of_parts_.assign(fabric_->topology().members().size(), {});
  compute_units_.clear();
  run_ = 0;
  runs_vary_ = simulation_->noise.sample != 0;
  ++rounds_;
}

void Channels::begin_run(executor::Epoch epoch) {
  if (!slowed_.empty() || std::exchange(run_, epoch) == epoch) return;
  sample_draws_.clear();
  struck_.clear();
}

bool Channels::rounds_vary() const { return runs_vary_ || simulation_->noise.round != 0 || counts_rounds_; }

Channels::PartChannels& Channels::channels_of(Hop hop) {
  auto& of_node = of_parts_[hop.node];
  if (of_node.empty()) of_node.resize(fabric_->node(hop.node).parts().size());
  return of_node[hop.part];
}

void Channels::add_part(Hop hop, double weight, Route& route) {
  const Part& part = fabric_->part(hop);
  weight /= part.working_share;
  for (auto [entry, end] = part_faults_.equal_range(hop); entry != end; ++entry) {
    const Fault& fault = *entry->second;
    if (!strikes(fault, rounds_ - 1)) continue;
    weight /= fault.factor;
    if (fault.kind == FaultKind::delay) add_delay(fault, route);
  }
  Channel*& channel = channels_of(hop).directions.at(hop.back ? 1 : 0);
  if (channel == nullptr) channel = &add_channel(fabric_->gb_per_s(hop), part.rate);
  route.demands.push_back({channel, weight});
}

/// A link that is slow in both directions is as much slower with both busy.
double Channels::duplex_factor(Hop hop) {
  double factor = 1;
  const auto [first, last] = part_faults_.equal_range(hop.reversed());
  for (auto [entry, end] = part_faults_.equal_range(hop); entry != end; ++entry) {
    const Fault* fault = entry->second;
    if (std::any_of(first, last, [fault](const auto& back) { return back.second == fault; }) &&
        strikes(*fault, rounds_ - 1))
      factor *= fault->factor;
  }
  return factor;
}

void Channels::add_memory(Device device, double weight, Route& route) {
  add_part(fabric_->node_of(device).memory(device), weight, route);
}

/// A slow way is slow at its narrowest link, and leaves the others to whoever else uses them.
void Channels::add_leg(Device from, Device to, const Path& path, double weight, Route& route) {
  const Fault* slow = fault(FaultKind::slow, from, to);
  const auto width = [this](Hop hop) {
    const bool is_at_gpu = fabric_->describe({hop.node, hop.part}).from.kind == ComponentKind::gpu;
    return std::pair(fabric_->gb_per_s(hop) == 0 ? HUGE_VAL : fabric_->gb_per_s(hop), !is_at_gpu);
  };
  const auto narrowest = slow != nullptr ? std::ranges::min_element(path.hops, {}, width) : path.hops.end();
  for (const Fault& late : simulation_->faults) {
    if (late.kind == FaultKind::delay && from != to && strikes(late, from, to)) add_delay(late, route);
  }
  for (auto hop = path.hops.begin(); hop != path.hops.end(); ++hop) {
    add_part(*hop, hop == narrowest ? weight / slow->factor : weight, route);
    const Part& part = fabric_->part(*hop);
    if (part.duplex_gb_per_s == 0) continue;
    Channel*& duplex = channels_of(*hop).duplex;
    if (duplex == nullptr) duplex = &add_channel(2 * part.duplex_gb_per_s, part.duplex_rate);
    route.demands.push_back({duplex, weight / duplex_factor(*hop)});
  }
}

void Channels::add_route(Device by, Device from, Device to, double weight, Route& route) {
  for (const auto& [start, end] : {Way(from, by), Way(by, to)}) {
    Path path;
    fabric_->node_of(by).add_path(start, end, Links::present, path);
    add_leg(start, end, path, weight, route);
  }
}

Channel& Channels::compute_units(Device device) {
  const std::size_t units = device.is_gpu() ? fabric_->topology().gpu_info(device).compute_units : 1;
  Channel*& channel = compute_units_[device];
  if (channel == nullptr)
    channel = &add_channel(static_cast<double>(units) * simulation_->costs.block_gb_per_s, &Costs::block_gb_per_s);
  return *channel;
}

Channel& Channels::add_channel(double gb_per_s, Cost source) {
  return channels_.emplace_back(Channel{gb_per_s, source, slowdown_of(source)});
}

Costs Channels::fullness() const {
  Costs shares;
  for (const Channel& channel : channels_) {
    if (channel.source != nullptr && channel.gb_per_s != 0)
      shares.*channel.source = std::max(shares.*channel.source, channel.most_used / channel.bytes_per_us());
  }
  // It is a weight on the engine's channel.
  shares.broadcast_load = has_broadcasts_ ? shares.engine_gb_per_s : 0;
  return shares;
}

double Channels::slowdown_of(Cost rate) const { return std::ranges::count(slowed_, rate) != 0 ? slowdown_ : 1; }

void Channels::slow_down(std::span<const Cost> rates, double factor) {
  slowed_.assign(rates.begin(), rates.end());
  slowdown_ = factor;
  for (Channel& channel : channels_) channel.slowdown = slowdown_of(channel.source);
}

double Channels::broadcast_load() {
  has_broadcasts_ = true;
  return simulation_->costs.broadcast_load * slowdown_of(&Costs::broadcast_load);
}

double Channels::draw(Draws& draws, const Way& way, double deviation) {
  if (deviation == 0) return 1;
  const auto [entry, fresh] = draws.try_emplace(way);
  if (fresh) entry->second = std::exp(std::normal_distribution<double>(0, deviation)(random_));
  return entry->second;
}

double Channels::jitter(Device from, Device to) {
  const Noise& noise = simulation_->noise;
  if (counts_rounds_) used_ways_.emplace(from, to);
  const double process = draw(process_draws_, {from, to}, noise.process);
  const double round = draw(round_draws_, {from, to}, noise.round);
  return process * round * draw(sample_draws_, {from, to}, noise.sample);
}

bool Channels::strikes(const Fault& fault, std::size_t past_rounds) {
  runs_vary_ = runs_vary_ || fault.after != 0 || fault.share < 1;
  if (run_ <= fault.after || past_rounds < fault.after_rounds) return false;
  if (fault.share >= 1) return true;
  const auto [entry, fresh] = struck_.try_emplace(&fault);
  if (fresh) entry->second = std::bernoulli_distribution(fault.share)(random_);
  return entry->second;
}

bool Channels::strikes(const Fault& fault, Device from, Device to) {
  if (!fault.part.empty() || !is_end(fault.from, from) || !is_end(fault.to, to)) return false;
  const auto past = past_rounds_.find({from, to});
  return strikes(fault, past == past_rounds_.end() ? 0 : past->second);
}

const Fault* Channels::fault(FaultKind kind, Device from, Device to) {
  const auto found = std::ranges::find_if(
      simulation_->faults, [&](const Fault& fault) { return fault.kind == kind && strikes(fault, from, to); });
  return found == simulation_->faults.end() ? nullptr : &*found;
}

}  // namespace xferlab::machine::sim
