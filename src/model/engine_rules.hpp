#pragma once

#include <fmt/format.h>

#include "model/key.hpp"
#include "model/note.hpp"
#include "model/queue_model.hpp"
#include "model/topology.hpp"

namespace xferlab {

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

/// One transfer against the engine that is to carry it.
struct TransferCheck {
  const Dispatch& dispatch;
  TransferId id = 0;
  const Transfer& transfer;
  const Carrier& carrier;
  const Capabilities& can;
  const Method& method;
  const Topology& topology;
  bool gated = false;

  /// `lack` follows "engine E of D".
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> lack, Args&&... args) const {
    if (!holds) refuse(fmt::format(lack, std::forward<Args>(args)...));
  }
  [[noreturn]] void refuse(const std::string& lack) const;
  void require_plain_copies(const char* with) const;
};

/// What carries out an engine's commands.
enum class RunsOn : std::uint8_t {
  host_threads,
  compute_units,
  copy_engines,  // which take packets; the name of such an engine is also a value of `executor`
  gpu_runtime,   // which chooses between those two for each copy
  gpu_library,   // which drives the GPUs itself
  nics,
  library,  // or the operating system
};

/// What must be known of an engine even on a machine that lacks it, to choose it and to say why it is missing. All else
/// is in the `Capabilities` that it gives each device.
struct EngineTraits {
  std::string name;
  RunsOn runs_on = RunsOn::library;
  bool crosses_nodes = false;
  bool reaches_disks = false;  // it carries the transfers that have an end on one
  bool has_model = false;
  bool chases = false;                        // makes the dependent loads of pattern latency
  bool takes_patterns = false;                // whole, and finds its own schedule
  std::vector<std::string> spellings = {};    // which also name it
  std::vector<std::string> other_names = {};  // which people try, and are corrected
};

/// What an engine tells those who plan for it; nothing here runs it. The planner chooses engines from their traits and
/// their keys, and then asks each only about cases that use it.
class EngineRules : public EngineTraits {
 public:
  explicit EngineRules(EngineTraits traits) : EngineTraits(std::move(traits)) {}
  virtual ~EngineRules() = default;

  [[nodiscard]] virtual std::vector<Key> keys() const { return {}; }

  /// For keys that change what it can do.
  virtual void adjust(Capabilities& /*can*/, const Method& /*method*/) const {}
  /// Refuses a transfer for what its capabilities cannot say.
  virtual void check_transfer(const TransferCheck& /*check*/) const {}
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

/// Every engine must be registered before any key is looked up. The caller keeps the rules alive.
EngineKind register_rules(EngineRules& rules);
/// In the order of registration, which is also that of preference.
const std::vector<EngineKind>& all_engines();
/// None if there is no such engine.
EngineKind engine_named(std::string_view name);
/// The first that passes the test; none if none does.
EngineKind find_engine(const std::function<bool(EngineKind)>& test);
EngineKind first_engine_on(RunsOn hardware);

}  // namespace xferlab
