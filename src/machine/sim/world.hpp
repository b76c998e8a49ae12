#pragma once

#include <memory>

#include "machine/sim/channels.hpp"
#include "machine/sim/memory.hpp"
#include "machine/sim/signal_words.hpp"
#include "model/topology.hpp"

namespace xferlab::machine::sim {

inline constexpr double kTicksPerMicrosecond = 100;

/// All that the parts of a simulated machine, or cluster, share. It runs one round at a time.
class World {
 public:
  World(Topology machine, Simulation settings)
      : topology(std::move(machine)), simulation(std::move(settings)), host_done_(topology.members().size()) {}

  [[nodiscard]] std::uint64_t ticks() {
    return static_cast<std::uint64_t>(timeline.now().count() * kTicksPerMicrosecond);
  }

  void begin_round(const Program& program);
  void end_round();
  /// So many of a time of the model. Null is none.
  Micros cost(Cost which, double times = 1);
  /// Has a node's one host thread work for so long, and gives the moment at which it is done. The hosts of a cluster
  /// work side by side, so there the caller does not wait.
  Micros spend(Device near, Micros work);
  /// The assumed figures that made up a fair part of this round's time, as a note; empty if there are none.
  [[nodiscard]] std::string assumptions(Micros all_runs) const;

  Topology topology;
  Simulation simulation;
  Timeline timeline;
  Flows flows{timeline};
  Fabric fabric{topology};
  Channels channels{fabric, simulation};
  std::unique_ptr<Buffers> buffers;
  SignalWords signals;
  /// A checksum takes long to work out, and most runs read what the last one did.
  struct Read {
    std::vector<Extent> extents;
    std::uint32_t checksum = 0;
  } last_read;
  Micros unspent{};  // work of a cluster's host, until the next doorbell says whose it is

 private:
  std::vector<Micros> host_done_;
  std::vector<std::pair<Cost, double>> charged_us_;
  std::size_t working_devices_ = 1;
};

/// What a command's bytes become at their destinations, faults included. Sources are read at the start and destinations
/// written at the landing, so that a missing barrier shows.
class Delivery {
 public:
  explicit Delivery(World& world) : world_(&world) {}

  /// Applies the faults and the noise of a way. False if the bytes are lost.
  bool carry(Device from, Device to, Payload& payload);
  void add(executor::Address to, Payload payload) { writes_->emplace_back(to, std::move(payload)); }
  void land() const;

  bool hangs = false;
  double jitter = 0;

 private:
  using Writes = std::vector<std::pair<executor::Address, Payload>>;

  World* world_;
  std::shared_ptr<Writes> writes_ = std::make_shared<Writes>();
};

}  // namespace xferlab::machine::sim
