#pragma once

#include <map>

#include "base/stop_flag.hpp"
#include "executor/platform.hpp"
#include "model/note.hpp"

namespace xferlab::executor {

/// The hardware that moves bytes.
enum class MovedBy : std::uint8_t { unknown, copy_engine, compute_units, processor, nic, mpi };
constexpr auto keywords(MovedBy /*tag*/) {
  using enum MovedBy;
  return std::array{Keyword{unknown, "unknown"},
                    Keyword{copy_engine, "copy engine"},
                    Keyword{compute_units, "compute units"},
                    Keyword{processor, "processor"},
                    Keyword{nic, "nic"},
                    Keyword{mpi, "MPI's choice"}};
}

/// What an engine learns only by running, and a row must say.
struct EngineReport {
  /// `observed` ones of the table of columns, with each word that was seen.
  std::map<std::string, std::set<std::string>> columns = {};
  std::set<std::string> notes = {};
  std::string stand_in = {};  // how what ran differs from what the description names
  std::set<Caveat> caveats = {};
  double processor_us = 0;  // that its threads spend in copying, in a run; 0 if it does not count that

  void add(const EngineReport& other) {
    for (const auto& [name, words] : other.columns) columns[name].insert(words.begin(), words.end());
    notes.insert(other.notes.begin(), other.notes.end());
    caveats.insert(other.caveats.begin(), other.caveats.end());
    processor_us += other.processor_us;
    if (stand_in.empty()) stand_in = other.stand_in;
  }
};

/// A stream of a GPU's runtime, by the runtime's own handle.
struct NativeStream {
  std::size_t gpu = 0;
  void* handle = nullptr;
};

/// One engine's queues for one session. Destroy it only once it is idle or halted, and before its workspace.
/// Only the first four methods are needed.
class QueueSet {
 public:
  virtual ~QueueSet() = default;

  /// Starts commands and does not wait for them. All of its cost is timed.
  virtual void submit(const Submission& submission, Epoch epoch) = 0;
  /// Whether all that was submitted has finished. Throws RunError if the device has failed.
  virtual bool idle() = 0;
  /// What ran, in words, for the report.
  [[nodiscard]] virtual std::string mechanism() const = 0;
  /// What moves the bytes. An engine that cannot know runs its copies once more to find out; a run takes `typical`.
  virtual std::set<MovedBy> movers(Micros typical) = 0;

  // Around and during a run. Only advance() is timed.

  /// Threads may spin only between these two calls, so that they leave the cores to the caller.
  virtual void wake() {}
  virtual void rest() {}
  /// Comes before the clock starts, and before other nodes send anything for this run.
  virtual void begin_run(Epoch /*epoch*/) {}
  /// Whether the queues are known to be at their gates, and how long to allow for what cannot be known.
  virtual bool parked(Epoch /*epoch*/) { return true; }
  [[nodiscard]] virtual Micros settle_time() const { return {}; }
  /// Called throughout every wait, for queues that the host must drive.
  virtual void advance() {}

  /// For queues that need nothing of the host after submit(), and touch no buffer before their turn: the streams that
  /// they are on. Those that are on none wait at gates, and end with their completions.
  virtual std::optional<std::vector<NativeStream>> unattended_streams() { return std::nullopt; }

  // Timing. The times are those of the last run, and need the queues idle.

  /// Whether a GPU's clock times the queues.
  [[nodiscard]] virtual bool keeps_time() const { return false; }
  /// The longest that any one GPU took.
  virtual Micros device_time() { return {}; }
  /// From its GPU's start to the end of one queue, if that is known.
  virtual std::optional<Micros> queue_time(QueueId /*queue*/) { return std::nullopt; }
  /// Does the part of submit() that comes before the hardware is touched, so that it can be timed apart.
  virtual void build(const Submission& /*submission*/, Epoch /*epoch*/) {}

  // Reporting.

  /// How many commands of this run a queue has taken, if the engine shows that.
  virtual std::optional<std::size_t> commands_taken(QueueId /*queue*/) { return std::nullopt; }
  /// The state of a queue that has timed out.
  virtual std::string diagnose(QueueId /*queue*/) { return {}; }
  [[nodiscard]] virtual EngineReport engine_report() const { return {}; }

  // Ending.

  /// Stops queues that will not drain. False if they may still touch their buffers.
  virtual bool halt() { return false; }
  /// Gives the queues back. Throws RunError if they may still be running.
  virtual void close() {}
};

/// What an engine is given to set up a session. The program and the workspace outlive the QueueSet.
struct SessionContext {
  const Program& program;
  std::span<const QueueId> queues;
  Workspace& workspace;
  Micros timeout;
  Team* team = nullptr;     // if the program is one node's part
  Micros set_up_timeout{};  // for other nodes to get this far
  const StopFlag* stop = nullptr;
  EngineKind engine = {};  // the one that is asked, which may have no queue here and only serve other nodes
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::unique_ptr<QueueSet> prepare(const SessionContext& context) = 0;
  /// For an engine that is at its best on memory of its own: those of this node's buffers that it provides, each with
  /// `margin` bytes on either side. Throws RunError.
  virtual std::map<BufferId, Allocation> allocate_buffers(const Program& /*program*/, Bytes /*margin*/) { return {}; }
  /// The counter that timestamp commands store, for an engine that has them.
  virtual std::uint64_t ticks(Device /*device*/) { return 0; }
};

/// An engine that only makes its queues.
inline std::unique_ptr<Engine> plain_engine(std::function<std::unique_ptr<QueueSet>(const SessionContext&)> prepare) {
  struct Plain final : Engine {
    std::unique_ptr<QueueSet> prepare(const SessionContext& context) override { return make(context); }
    std::function<std::unique_ptr<QueueSet>(const SessionContext&)> make;
  };
  auto engine = std::make_unique<Plain>();
  engine->make = std::move(prepare);
  return engine;
}

}  // namespace xferlab::executor
