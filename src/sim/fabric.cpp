#include "sim/fabric.hpp"

#include <algorithm>
#include <cmath>

namespace xferlab::sim {
namespace {

template <class Key>
Channel& channel(std::map<Key, Channel>& channels, const Key& key, double gb_per_s) {
  return channels.try_emplace(key, Channel{gb_per_s}).first->second;
}

}  // namespace

Fabric::Fabric(const Topology& topology, const Simulation& simulation)
    : topology_(&topology), simulation_(&simulation), random_(simulation.seed) {}

void Fabric::begin_round() {
  for (const auto& [way, draw] : round_draws_) ++past_rounds_[way];
  round_draws_.clear();
  run_ = 0;
}

void Fabric::begin_run(Epoch epoch) {
  if (epoch != run_) sample_draws_.clear();
  run_ = epoch;
}

Channel& Fabric::engine(Device device, std::size_t engine_id) {
  return channel(engines_, {device, engine_id}, simulation_->costs.engine_gb_per_s);
}

void Fabric::add_memory(Device device, double weight, std::vector<Demand>& demands) {
  if (device.is_gpu()) demands.push_back({&channel(memories_, device, simulation_->costs.hbm_gb_per_s), weight});
}

void Fabric::add_route(Device by, Device from, Device to, double weight, std::vector<Demand>& demands) {
  if (from != by) add_link(from, by, weight, demands);
  if (to != by) add_link(by, to, weight, demands);
}

void Fabric::add_link(Device from, Device to, double weight, std::vector<Demand>& demands) {
  const Costs& costs = simulation_->costs;
  const Link* link = from.is_gpu() ? topology_->gpus[from.index].link_to(to) : nullptr;
  const Fault* slow = fault(FaultKind::slow, from, to);
  const auto cross = [&](Device a, Device b, double one_way, double each_way) {
    demands.push_back({&channel(directions_, {a, b}, one_way), slow != nullptr ? weight / slow->factor : weight});
    demands.push_back({&channel(both_directions_, {std::min(a, b), std::max(a, b)}, 2 * each_way), weight});
  };
  if (link != nullptr && link->kind == LinkKind::xgmi) {
    cross(from, to, costs.xgmi_gb_per_s, costs.xgmi_duplex_gb_per_s);
    return;
  }
  // A GPU has one PCIe link, whichever host or other GPU lies beyond it.
  if (from.is_gpu()) cross(from, host(0), costs.pcie_gb_per_s, costs.pcie_duplex_gb_per_s);
  if (to.is_gpu()) cross(host(0), to, costs.pcie_gb_per_s, costs.pcie_duplex_gb_per_s);
}

double Fabric::draw(Draws& draws, const Way& way, double deviation) {
  const auto [entry, fresh] = draws.try_emplace(way, 1);
  if (fresh && deviation != 0) entry->second = std::exp(std::normal_distribution<double>(0, deviation)(random_));
  return entry->second;
}

double Fabric::jitter(Device from, Device to) {
  const Noise& noise = simulation_->noise;
  const double process = draw(process_draws_, {from, to}, noise.process);
  const double round = draw(round_draws_, {from, to}, noise.round);
  return process * round * draw(sample_draws_, {from, to}, noise.sample);
}

const Fault* Fabric::fault(FaultKind kind, Device from, Device to) const {
  const auto found = std::ranges::find_if(simulation_->faults, [&](const Fault& fault) {
    if (fault.kind != kind || fault.from.value_or(from) != from || fault.to.value_or(to) != to) return false;
    const auto past = past_rounds_.find({from, to});
    return run_ > fault.after && (past == past_rounds_.end() ? 0 : past->second) >= fault.after_rounds;
  });
  return found == simulation_->faults.end() ? nullptr : &*found;
}

}  // namespace xferlab::sim
