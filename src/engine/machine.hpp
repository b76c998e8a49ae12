#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "model/content.hpp"
#include "model/plan.hpp"
#include "model/topology.hpp"

namespace xferlab {

class Team;

/// An address as an engine sees it. On a simulated machine it points at nothing.
using Address = std::uint64_t;
/// The number of a run within its round, from 1.
using Epoch = std::uint32_t;

/// Stops something when it is destroyed.
using Guard = std::shared_ptr<void>;

class Clock {
 public:
  virtual ~Clock() = default;

  virtual Micros now() = 0;
  /// False if the deadline came first.
  virtual bool wait_until(const std::function<bool()>& done, Micros deadline) = 0;
  /// Calls `check` now and then even while the caller is blocked in a driver, if that can happen on this machine.
  virtual Guard watch(std::function<void()> check) = 0;

  void pause(Micros duration) {
    wait_until([] { return false; }, now() + duration);
  }
};

/// GPU memory as a file, which a NIC can register.
struct DmaBuf {
  int descriptor = -1;
  Bytes offset = 0;  // of the allocation within it
  Guard owner;
};

struct Pages {
  std::string text;
  bool strayed = false;  // some are known to be on another NUMA node than was asked for
};

/// The buffers and signals of one round. Signals start at zero.
class Workspace {
 public:
  virtual ~Workspace() = default;

  [[nodiscard]] virtual Address address(const Span& span) const = 0;
  [[nodiscard]] virtual Address signal_address(SignalId signal) const = 0;
  virtual std::uint64_t read(SignalId signal) = 0;
  /// The same, but free on a machine that charges for it.
  virtual std::uint64_t peek(SignalId signal) { return read(signal); }
  virtual void write(SignalId signal, std::uint64_t value) = 0;

  virtual void fill(std::span<const Extent> extents) = 0;
  virtual std::optional<Damage> verify(const Extent& extent) = 0;
  /// True only if all of them are right. It is for machines on which one look at many is much faster than many looks.
  virtual bool known_intact(std::span<const Extent* const> /*extents*/) { return false; }
  /// A whole allocation, guards included. Nothing unless it is GPU memory and the driver can export it.
  virtual std::optional<DmaBuf> export_buffer(BufferId /*buffer*/) { return std::nullopt; }
  /// Empties the caches of the buffers.
  virtual void evict() {}
  /// Where host pages really are, for the report.
  [[nodiscard]] virtual Pages pages() const { return {}; }
};

class Memory {
 public:
  virtual ~Memory() = default;

  virtual std::unique_ptr<Workspace> allocate(const Plan& plan) = 0;
};

/// The hardware that moves bytes.
enum class Mover : std::uint8_t { unknown, copy_engine, compute_units, processor, nic, mpi };
constexpr auto keywords(Mover /*tag*/) {
  using enum Mover;
  return std::array{Keyword{unknown, "unknown"},
                    Keyword{copy_engine, "copy engine"},
                    Keyword{compute_units, "compute units"},
                    Keyword{processor, "processor"},
                    Keyword{nic, "nic"},
                    Keyword{mpi, "MPI's choice"}};
}

/// One engine's queues for one round. Destroy it only once it is idle or halted, and before its workspace.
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
  virtual std::set<Mover> movers(Micros typical) = 0;
  /// The time of the last run, for queues that start and await their work without the host. Needs them idle.
  virtual std::optional<Micros> device_time() { return std::nullopt; }

  /// Whether its queues move only when advance() is called, which the scheduler then does in every wait.
  [[nodiscard]] virtual bool is_stepped() const { return false; }
  virtual void advance() {}
  /// Gets ready for what other nodes will send in the next run. Not timed.
  virtual void expect_run() {}

  /// Does the part of submit() that comes before the hardware is touched, so that it can be timed apart.
  virtual void build(const Submission& /*submission*/, Epoch /*epoch*/) {}
  /// Gives the queues back. Throws RunError if they may still be running.
  virtual void close() {}
  /// Bracket a stretch of runs. An engine that spins does so only between them, and leaves the cores to validation.
  virtual void wake() {}
  virtual void rest() {}
  /// Whether the queues are known to have reached their gates, and how long to allow for what cannot be known.
  virtual bool parked(Epoch /*epoch*/) { return true; }
  [[nodiscard]] virtual Micros settle_time() const { return Micros(0); }
  /// Stops queues that will not drain. False if they may still touch their buffers.
  virtual bool halt() { return false; }
  /// How many commands of this run a queue has taken, if the engine shows that.
  virtual std::optional<std::size_t> commands_taken(QueueId /*queue*/) { return std::nullopt; }
  /// The state of a queue that has timed out.
  virtual std::string diagnose(QueueId /*queue*/) { return {}; }
};

/// What an engine is given to set up a round. The plan and the workspace outlive the QueueSet.
struct RoundContext {
  const Plan& plan;
  std::span<const QueueId> queues;
  Workspace& workspace;
  Micros timeout;
  Team* team = nullptr;      // if the plan is one node's part
  Micros set_up_patience{};  // for other nodes to get this far
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::unique_ptr<QueueSet> prepare(const RoundContext& round) = 0;
  /// The counter that timestamp commands store, for an engine that has them.
  virtual std::uint64_t ticks(Device /*device*/) { return 0; }
};

/// Background work on one device, which runs until this is destroyed.
class Load {
 public:
  virtual ~Load() = default;
  /// Units of work done so far.
  virtual std::uint64_t progress() = 0;
  /// How often it has been found with nothing to do. Throws RunError if it has failed.
  virtual std::uint64_t gaps() = 0;
};

/// What a GPU's management library says now.
struct GpuReading {
  std::optional<std::uint64_t> clock_mhz;
  std::optional<std::uint64_t> memory_clock_mhz;
  std::optional<std::set<std::string>> throttling;  // the causes
};

class Sensors {
 public:
  virtual ~Sensors() = default;
  virtual GpuReading read(Device /*gpu*/) { return {}; }
  /// A counter that moves about ten times a second, and takes milliseconds to read.
  virtual std::optional<double> joules(Device /*gpu*/) { return std::nullopt; }
};

class Machine {
 public:
  virtual ~Machine() = default;

  [[nodiscard]] virtual const Topology& topology() const = 0;
  virtual Memory& memory() = 0;
  virtual Clock& clock() = 0;
  /// One that the topology offers.
  virtual Engine& engine(EngineKind kind) = 0;
  virtual std::unique_ptr<Load> start_load(LoadKind /*kind*/, Device /*device*/, const Plan& /*beside*/) {
    throw Unsupported("this machine cannot run a load");
  }
  virtual Sensors& sensors() {
    static Sensors none;
    return none;
  }

  /// The other nodes, if this is a cluster.
  virtual Team* team() { return nullptr; }

  /// Tells whoever watches this machine for a hang how soon to expect the next such call. Never inside a timed span.
  void promise_progress(Micros within) const {
    if (watcher_) watcher_(within);
  }
  void watch_progress(std::function<void(Micros)> watcher) { watcher_ = std::move(watcher); }

  /// A queue could not be stopped. Any further call into its driver may never return.
  void mark_stuck() { stuck_ = true; }
  [[nodiscard]] bool stuck() const { return stuck_; }

 private:
  bool stuck_ = false;
  std::function<void(Micros)> watcher_;
};

/// For engines of the local machine, whose addresses are the process's own.
template <class T = std::byte>
T* pointer_to(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace xferlab
