#pragma once

#include "model/key.hpp"
#include "model/note.hpp"
#include "model/queue_model.hpp"
#include "model/topology.hpp"

namespace xferlab {

namespace executor {
class Engine;
class TransferCheck;
struct Drivers;
}  // namespace executor

/// What a row says beside its figures.
struct Notes {
  std::vector<Note> lines;
  std::string stand_in;  // how what runs differs from what the description names
};

/// Which of an engine's units a copy takes, and where its other end is. Only copies with equal far ends share a queue.
struct Route {
  std::optional<std::size_t> engine_id;
  std::optional<FarEnd> far = {};

  auto operator<=>(const Route&) const = default;
};

/// Routes the copies of one case, in the order of their transfers.
struct Router {
  std::function<Route(TransferId id, const Span& to)> route = [](TransferId /*id*/, const Span& /*to*/) {
    return Route{};
  };
  std::function<void(Queue&)> finish = [](Queue& /*queue*/) {};
};

/// What `plan` shows of a queue beside its commands.
struct QueueDetails {
  std::string text;
  std::vector<Field> fields;
  std::vector<std::pair<std::string, std::vector<std::uint32_t>>> packets = {};  // in words, and as words
};

/// What carries out an engine's commands.
enum class RunsOn : std::uint8_t {
  host_threads,
  compute_units,
  copy_engines,  // which take packets
  gpu_runtime,   // which chooses between those two for each copy
  nics,
  library,  // or the operating system
};

struct EngineTraits {
  std::string name;
  RunsOn runs_on = RunsOn::library;
  bool crosses_nodes = false;
  bool reaches_disks = false;
  bool has_model = false;
  bool chases = false;                        // makes the dependent loads of pattern latency
  bool takes_patterns = false;                // whole, and finds its own schedule
  std::string executor_alias = {};            // a value of `executor` that means parallel copies on this engine
  std::vector<std::string> spellings = {};    // which also name it
  std::vector<std::string> other_names = {};  // which people try, and are corrected
};

/// An engine, as it describes itself. Only its name and `offer` are needed. The planner chooses engines from their
/// traits and their keys, and then asks each only about cases that use it.
class EngineSpec : public EngineTraits {
 public:
  explicit EngineSpec(EngineTraits traits) : EngineTraits(std::move(traits)) {}
  virtual ~EngineSpec() = default;

  /// Adds its capabilities to the devices that have it, or throws RunError with why none has.
  virtual std::unique_ptr<executor::Engine> offer(Topology& topology, const executor::Drivers& drivers) const = 0;
  [[nodiscard]] virtual std::vector<Key> keys() const { return {}; }

  /// For keys that change what it can do.
  virtual void adjust(Capabilities& /*can*/, const Method& /*method*/) const {}
  /// Refuses a transfer for what its capabilities cannot say.
  virtual void check_transfer(const executor::TransferCheck& /*check*/) const {}
  [[nodiscard]] virtual Router router(const Dispatch& /*dispatch*/, const Method& /*method*/,
                                      const Topology& /*topology*/) const {
    return {};
  }
  /// May rewrite the queues of bare copies, before waits and signals are added.
  virtual void complete(const Dispatch& /*dispatch*/, const Method& /*method*/, std::vector<Queue>& /*queues*/) const {}
  /// Throws Unsupported.
  virtual void check_program(const Program& /*program*/, const Topology& /*topology*/) const {}
  /// Adds notes to a row. `runs` is false if the case was refused.
  virtual void annotate(const Dispatch& /*dispatch*/, bool /*runs*/, const Settings& /*settings*/,
                        const Topology& /*topology*/, Notes& /*notes*/) const {}

  /// What `tune` may try: `method` with one key changed, for each value that could matter to the queue.
  [[nodiscard]] virtual std::vector<Method> alternatives(const Method& /*method*/, const Queue& /*queue*/,
                                                         const Topology& /*topology*/) const {
    return {};
  }
  /// Its simulated cost, if it `has_model`. A simulated machine otherwise needs the engine's driver.
  [[nodiscard]] virtual QueueModel model(const Program& /*program*/, const Queue& /*queue*/,
                                         const Topology& /*topology*/) const {
    return {};
  }
  /// With packets, if there are `addresses` for them.
  [[nodiscard]] virtual QueueDetails details(const Program& /*program*/, const Queue& /*queue*/,
                                             const Topology& /*topology*/, const AddressMap* /*addresses*/) const {
    return {};
  }

  std::size_t number = 0;  // from 1, in the order of registration
};

/// Every engine must be registered before any key is looked up.
EngineKind register_engine(std::unique_ptr<EngineSpec> spec);
/// In the order of registration, which is also that of preference.
const std::vector<EngineKind>& all_engines();
/// None if there is no such engine.
EngineKind engine_named(std::string_view name);
/// The first that passes the test; none if none does.
EngineKind find_engine(const std::function<bool(EngineKind)>& test);
EngineKind first_engine_on(RunsOn hardware);

}  // namespace xferlab
