#include "machine/sim/simulated_machine.hpp"

#include <utility>

#include "executor/engines/sdma/driver.hpp"
#include "machine/sim/assumptions.hpp"
#include "machine/sim/modelled_queues.hpp"
#include "machine/sim/modelled_round.hpp"
#include "machine/sim/paper_runtime.hpp"
#include "machine/sim/puts.hpp"
#include "machine/sim/ring_consumer.hpp"
#include "model/engine_rules.hpp"

namespace xferlab::machine::sim {
namespace {

class SimulatedWorkspace final : public TestBuffers, public ModelledRound {
 public:
  SimulatedWorkspace(World& world, const Program& program) : world_(&world), cached_(program.signals.size()) {
    world.begin_round(program);
  }

  ~SimulatedWorkspace() override { world_->end_round(); }
  SimulatedWorkspace(const SimulatedWorkspace&) = delete;
  SimulatedWorkspace& operator=(const SimulatedWorkspace&) = delete;

  [[nodiscard]] executor::Address address(const Span& span) const override {
    return world_->buffers->addresses().of(span);
  }
  [[nodiscard]] executor::Address signal_address(SignalId signal) const override {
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

  std::optional<ExtentDamage> first_damage(std::span<const Extent* const> extents) override {
    for (std::size_t i = 0; i < extents.size(); ++i) {
      if (const auto damage = world_->buffers->verify(*extents[i])) return ExtentDamage{i, *damage};
    }
    return std::nullopt;
  }

  [[nodiscard]] bool runs_repeat() const override { return !world_->channels.runs_vary(); }
  [[nodiscard]] bool rounds_repeat() const override { return !world_->channels.rounds_vary(); }
  void prepare_run(bool will_be_checked) override { world_->prepare_run(will_be_checked); }

  [[nodiscard]] std::optional<std::uint32_t> checksum(const Content& content, Bytes begin, Bytes end) const override {
    return world_->buffers->has_real_bytes() ? std::nullopt : std::optional(described_checksum(content, begin, end));
  }

  std::vector<Cost> assumed_costs(Micros time, double factor, const std::function<Micros()>& rerun) override {
    world_->buffers->follow_data(false);
    return find_assumed_costs(*world_, time, factor, rerun);
  }

  [[nodiscard]] Pages pages() const override {
    return {world_->buffers->has_real_bytes() ? "simulated, real bytes" : "simulated, by intervals"};
  }

 private:
  /// The host's one thread has to fetch a line that an engine has written, or is polling.
  void miss_cache() {
    world_->timeline.pause(
        world_->cost(&Costs::host_line_us, 1 / static_cast<double>(world_->topology.members().size())));
  }

  World* world_;
  std::vector<std::uint64_t> cached_;  // each signal, as the host last saw it
};

/// It takes what its device's memory, or its compute units, have to spare. On a GPU it keeps kernels waiting.
class SimulatedLoad final : public Load {
 public:
  SimulatedLoad(World& world, LoadKind kind, Device device) : world_(&world), device_(device) {
    Route route;
    if (kind == LoadKind::memory) world.channels.add_memory(device, 1, route);
    if (kind != LoadKind::memory || device.is_gpu())
      route.demands.push_back({&world.channels.compute_units(device), kind == LoadKind::memory ? 0.5 : 1});
    moved_ = world.flows.start_endless(std::move(route.demands));
    if (device.is_gpu()) world.compute_units.hold(device, Micros::max());
    world.timeline.pause(Micros(1));
  }

  ~SimulatedLoad() override { world_->compute_units.hold(device_, {}); }
  SimulatedLoad(const SimulatedLoad&) = delete;
  SimulatedLoad& operator=(const SimulatedLoad&) = delete;

  std::uint64_t progress() override { return static_cast<std::uint64_t>((*moved_)()); }
  std::uint64_t gaps() override { return 0; }

 private:
  World* world_;
  Device device_;
  std::shared_ptr<std::function<double()>> moved_;
};

class SimulatedMachine final : public Machine,
                               private Memory,
                               private executor::SdmaDriver,
                               private executor::PutRunner {
 public:
  SimulatedMachine(Topology node, const Simulation& simulation, executor::RingSizes ring_sizes, std::size_t nodes)
      : node_(std::move(node)), runtime_(node_), world_(copies(nodes, simulation.costs), simulation) {
    // All nodes are alike, so the engines need to know only one.
    engines_ = executor::offer_engines(
        node_, {.runtime = {node_.gpus.empty() ? nullptr : &runtime_, "this machine has no GPU"},
                .copy_engines = {this},
                .nics = {nullptr, "this machine has no RDMA device"},
                .team = {nullptr, "a simulated machine has no model of it"},
                .clock = &world_.timeline,
                .puts = this,
                .ring_sizes = ring_sizes,
                .on_paper = true});
    for (auto& [kind, engine] : engines_) {
      if (kind->has_model)
        engine = executor::plain_engine(
            [this, own = kind](const executor::SessionContext& context) { return model_queues(world_, own, context); });
    }
    for (Topology& member : nodes == 1 ? std::span(&world_.topology, 1) : std::span(world_.topology.nodes))
      member = node_;
    static_cast<void>(world_.fabric.node(0));  // finds the parts that its file changes
  }

  [[nodiscard]] const Topology& topology() const override { return world_.topology; }
  Memory& memory() override { return *this; }
  executor::Clock& clock() override { return world_.timeline; }
  executor::Engine& engine(EngineKind kind) override { return *engines_.at(kind); }

  std::unique_ptr<Load> start_load(LoadKind kind, Device device, const Program& /*beside*/) override {
    return std::make_unique<SimulatedLoad>(world_, kind, device);
  }

 private:
  Topology copies(std::size_t nodes, const Rates& rates) {
    node_.simulated = true;
    node_.rates = rates;
    if (nodes == 1) return node_;
    Topology cluster = join_nodes(std::vector(nodes, node_));
    cluster.drift = node_.drift;
    cluster.warnings = node_.warnings;
    cluster.environment = std::exchange(node_.environment, {});
    return cluster;
  }

  std::unique_ptr<TestBuffers> allocate(const Program& program) override {
    return std::make_unique<SimulatedWorkspace>(world_, program);
  }

  std::unique_ptr<executor::SdmaQueue> open_queue(Device device, std::size_t engine_id, Bytes ring_bytes,
                                                  executor::Issuer /*issuer*/) override {
    return std::make_unique<RingConsumer>(world_, device, engine_id, ring_bytes);
  }
  std::unique_ptr<executor::PutKernel> open(Device device, Bytes word_bytes) override {
    return simulate_puts(world_, device, word_bytes);
  }

  [[nodiscard]] bool guesses_engine_ids() const override { return false; }
  [[nodiscard]] bool discards_hung_queues() const override { return true; }
  std::uint64_t ticks(Device /*device*/) override { return world_.ticks(); }

  void built_packets(std::size_t count, std::uint32_t run) override {
    world_.channels.begin_run(run);
    const Micros work = world_.cost(&Costs::packet_us, static_cast<double>(count));
    if (world_.topology.nodes.empty()) {
      world_.timeline.pause(work);
    } else {
      world_.unspent += work;
    }
  }

  Topology node_;
  PaperRuntime runtime_;
  World world_;
  executor::Engines engines_;
};

}  // namespace

std::unique_ptr<Machine> simulate(Topology node, const Simulation& simulation, executor::RingSizes ring_sizes,
                                  std::size_t nodes) {
  return std::make_unique<SimulatedMachine>(std::move(node), simulation, ring_sizes, nodes);
}

}  // namespace xferlab::machine::sim
