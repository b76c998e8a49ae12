#pragma once

#include <map>
#include <random>
#include <vector>

#include "model/simulation.hpp"
#include "model/topology.hpp"
#include "sim/bandwidth.hpp"

namespace xferlab::sim {

/// The channels of a simulated machine, with their noise and faults.
class Fabric {
 public:
  Fabric(const Topology& topology, const Simulation& simulation);

  void begin_round();
  void begin_run(Epoch epoch);

  Channel& engine(Device device, std::size_t engine_id);
  /// Adds what it takes for an engine on `by` to move bytes from one device's memory to another's.
  void add_route(Device by, Device from, Device to, double weight, std::vector<Demand>& demands);
  void add_memory(Device device, double weight, std::vector<Demand>& demands);

  /// How much longer than nominal things take on this way in this run.
  double jitter(Device from, Device to);
  /// What a fault of this kind, if one is active, says about this way.
  [[nodiscard]] const Fault* fault(FaultKind kind, Device from, Device to) const;

 private:
  using Way = std::pair<Device, Device>;
  using Draws = std::map<Way, double>;

  void add_link(Device from, Device to, double weight, std::vector<Demand>& demands);
  double draw(Draws& draws, const Way& way, double deviation);

  const Topology* topology_;
  const Simulation* simulation_;
  std::mt19937_64 random_;
  Epoch run_ = 0;
  Draws process_draws_;
  Draws round_draws_;
  Draws sample_draws_;
  std::map<Way, std::size_t> past_rounds_;  // that used the way
  std::map<std::pair<Device, std::size_t>, Channel> engines_;
  std::map<Device, Channel> memories_;
  std::map<Way, Channel> directions_;
  std::map<Way, Channel> both_directions_;
};

}  // namespace xferlab::sim
