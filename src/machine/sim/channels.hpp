#pragma once

#include <deque>
#include <map>
#include <random>

#include "machine/fabric/fabric.hpp"
#include "machine/sim/bandwidth.hpp"
#include "model/simulation.hpp"

namespace xferlab::machine::sim {

/// The fabric of a simulated machine as channels, with their noise and faults.
class Channels {
 public:
  /// Throws InputError for a fault on a part that the machine lacks.
  Channels(const Fabric& fabric, const Simulation& simulation);

  void begin_round();
  void begin_run(executor::Epoch epoch);

  void add_part(Hop hop, double weight, std::vector<Demand>& demands);
  void add_memory(Device device, double weight, std::vector<Demand>& demands);
  void add_leg(Device from, Device to, const Path& path, double weight, std::vector<Demand>& demands);
  /// Adds what it takes for an engine on `by` to move bytes from one device's memory to another's.
  void add_route(Device by, Device from, Device to, double weight, std::vector<Demand>& demands);
  Channel& compute_units(Device device);
  /// One that lasts for the round.
  Channel& add_channel(double gb_per_s, Cost source) { return own_.emplace_back(Channel{gb_per_s, source}); }
  /// For each figure, the longest time in this round for which a channel of that rate held flows back.
  [[nodiscard]] std::vector<std::pair<Cost, double>> limiting_times() const;

  /// How much longer than nominal things take on this way in this run.
  double jitter(Device from, Device to);
  /// What a fault of this kind, if one is active, says about this way.
  [[nodiscard]] const Fault* fault(FaultKind kind, Device from, Device to) const;

 private:
  using Way = std::pair<Device, Device>;
  using Draws = std::map<Way, double>;

  double draw(Draws& draws, const Way& way, double deviation);

  const Fabric* fabric_;
  const Simulation* simulation_;
  std::mt19937_64 random_;
  executor::Epoch run_ = 0;
  std::size_t rounds_ = 0;
  Draws process_draws_;
  Draws round_draws_;
  Draws sample_draws_;
  std::map<Way, std::size_t> past_rounds_;  // that used the way
  std::multimap<Hop, const Fault*> slow_parts_;
  std::map<Hop, Channel> directions_;
  std::map<Hop, Channel> both_directions_;
  std::map<Device, Channel> compute_units_;
  std::deque<Channel> own_;
};

}  // namespace xferlab::machine::sim
