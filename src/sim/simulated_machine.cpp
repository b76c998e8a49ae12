#include "sim/simulated_machine.hpp"

#include <utility>

#include "engine/sdma/driver.hpp"
#include "sim/puts.hpp"
#include "sim/ring_consumer.hpp"

namespace xferlab::sim {
namespace {

class SimulatedWorkspace final : public Workspace {
 public:
  SimulatedWorkspace(World& world, const Program& program) : world_(&world), cached_(program.signals.size()) {
    world.buffers = std::make_unique<Buffers>(program, world.simulation.real_bytes_limit);
    world.fabric.begin_round();
  }

  ~SimulatedWorkspace() override {
    world_->timeline.clear();
    world_->flows.clear();
    world_->signals = {};
    world_->buffers.reset();
  }
  SimulatedWorkspace(const SimulatedWorkspace&) = delete;
  SimulatedWorkspace& operator=(const SimulatedWorkspace&) = delete;

  [[nodiscard]] Address address(const Span& span) const override { return world_->buffers->addresses().of(span); }
  [[nodiscard]] Address signal_address(SignalId signal) const override {
    return world_->buffers->addresses().signals[signal];
  }

  std::uint64_t read(SignalId signal) override {
    const std::uint64_t value = peek(signal);
    if (std::exchange(cached_[signal], value) != value) miss_cache();
    return value;
  }

  std::uint64_t peek(SignalId signal) override {
    return world_->signals.load(signal_address(signal), sizeof(std::uint64_t));
  }

  void write(SignalId signal, std::uint64_t value) override {
    miss_cache();
    cached_[signal] = value;
    world_->signals.store(signal_address(signal), sizeof value, value);
  }

  void fill(std::span<const Extent> extents) override {
    for (const auto& extent : extents) world_->buffers->fill(extent);
  }
  std::optional<Damage> verify(const Extent& extent) override { return world_->buffers->verify(extent); }
  [[nodiscard]] Pages pages() const override {
    return {world_->buffers->has_real_bytes() ? "simulated, real bytes" : "simulated, by intervals"};
  }

 private:
  /// The host's one thread has to fetch a line that an engine has written, or is polling.
  void miss_cache() { world_->timeline.pause(Micros(world_->simulation.costs.host_line_us)); }

  World* world_;
  std::vector<std::uint64_t> cached_;  // each signal, as the host last saw it
};

class SimulatedMachine final : public Machine, private Memory, private SdmaDriver, private PutRunner {
 public:
  SimulatedMachine(Topology topology, Simulation simulation, RingSizes ring_sizes)
      : world_(std::move(topology), std::move(simulation)),
        engines_(offer_engines(world_.topology, {.copy_engines = {this},
                                                 .clock = &world_.timeline,
                                                 .puts = this,
                                                 .ring_sizes = ring_sizes,
                                                 .limit = kSimulationLimit})) {}

  [[nodiscard]] const Topology& topology() const override { return world_.topology; }
  Memory& memory() override { return *this; }
  Clock& clock() override { return world_.timeline; }
  Engine& engine(EngineKind kind) override { return *engines_.at(kind); }

 private:
  std::unique_ptr<Workspace> allocate(const Program& program) override {
    return std::make_unique<SimulatedWorkspace>(world_, program);
  }

  std::unique_ptr<SdmaQueue> open_queue(Device device, std::size_t engine_id, Bytes ring_bytes,
                                        Issuer /*issuer*/) override {
    return std::make_unique<RingConsumer>(world_, device, engine_id, ring_bytes);
  }
  std::unique_ptr<PutKernel> open(Device device, Bytes word_bytes) override {
    return simulate_puts(world_, device, word_bytes);
  }

  [[nodiscard]] bool guesses_engine_ids() const override { return false; }
  [[nodiscard]] bool discards_hung_queues() const override { return true; }
  std::uint64_t ticks(Device /*device*/) override { return world_.ticks(); }

  void built_packets(std::size_t count, std::uint32_t run) override {
    world_.fabric.begin_run(run);
    world_.timeline.pause(Micros(world_.simulation.costs.packet_us * static_cast<double>(count)));
  }

  World world_;
  Engines engines_;
};

}  // namespace

std::unique_ptr<Machine> simulate(Topology topology, Simulation simulation, RingSizes ring_sizes) {
  return std::make_unique<SimulatedMachine>(std::move(topology), std::move(simulation), ring_sizes);
}

}  // namespace xferlab::sim
