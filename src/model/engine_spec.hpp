#pragma once

#include "model/key.hpp"
#include "model/note.hpp"
#include "model/queue_model.hpp"
#include "model/topology.hpp"

namespace xferlab {

class Engine;
class TransferCheck;
struct Drivers;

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

struct EngineTraits {
  std::string name;
  bool works_on_hosts = false;  // and not on GPUs
  bool crosses_nodes = false;
  bool goes_through_nics = false;
  bool reaches_disks = false;
  bool runs_loads = false;  // a GPU that has it can run a `load`
  bool has_packets = false;
  bool names_executor = false;
  bool has_model = false;
  bool chases = false;                        // makes the dependent loads of pattern latency
  bool takes_patterns = false;                // whole, and finds its own schedule
  std::vector<std::string> spellings = {};    // which also name it
  std::vector<std::string> other_names = {};  // which people try, and are corrected
};

/// An engine, as it describes itself. Only its name and `offer` are needed. The hooks that are marked "any case" are
/// called whichever engines a case has, so that an engine can answer for its own keys.
class EngineSpec : public EngineTraits {
 public:
  explicit EngineSpec(EngineTraits traits) : EngineTraits(std::move(traits)) {}
  virtual ~EngineSpec() = default;

  /// Adds its capabilities to the devices that have it, or throws RunError with why none has.
  virtual std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const = 0;
  [[nodiscard]] virtual std::vector<Key> keys() const { return {}; }

  /// Whether `engine: auto` means this one, whatever the device's default. Any case.
  [[nodiscard]] virtual bool claims(const Schedule& /*schedule*/, const Transfer& /*transfer*/,
                                    const Method& /*method*/, const Topology& /*topology*/) const {
    return false;
  }
  /// How many blocks its keys make of a transfer that has none. Any case.
  [[nodiscard]] virtual std::size_t implied_blocks(const Method& /*method*/) const { return 0; }
  /// For keys that change what it can do.
  virtual void adjust(Capabilities& /*can*/, const Method& /*method*/) const {}
  /// Refuses a transfer for what its capabilities cannot say. Also any case that sets one of its keys.
  virtual void check_transfer(const TransferCheck& /*check*/) const {}
  [[nodiscard]] virtual Router router(const Dispatch& /*dispatch*/, const Method& /*method*/,
                                      const Topology& /*topology*/) const {
    return {};
  }
  /// May rewrite the queues of bare copies, before waits and signals are added. Any case.
  virtual void complete(const Dispatch& /*dispatch*/, const Method& /*method*/, std::vector<Queue>& /*queues*/) const {}
  /// Throws Unsupported. Any case.
  virtual void check_program(const Program& /*program*/, const Topology& /*topology*/) const {}
  /// Any case.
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

// These are in engine/catalog.cpp.

const std::vector<EngineKind>& all_engines();
/// For an engine from outside that list. It must come before any key is looked up.
EngineKind register_engine(std::unique_ptr<EngineSpec> spec);
/// None if there is no such engine.
EngineKind engine_named(std::string_view name);
/// The first that has the trait.
EngineKind engine_with(bool EngineTraits::* trait);

}  // namespace xferlab
