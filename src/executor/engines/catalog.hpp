#pragma once

#include <map>
#include "executor/engines/engine.hpp"
#include "model/engine_rules.hpp"

namespace xferlab::executor {

class GpuRuntime;
class HostClock;
class NicDriver;
class Numa;
class PutRunner;
class SdmaDriver;

struct RingSizes {
  Bytes smallest = 64 * kKiB;
  Bytes largest = 8 * kMiB;
};

/// What a machine gives its engines to work with. Any of it may be missing.
struct Drivers {
  template <class Driver>
  struct Found {
    Driver* driver = nullptr;
    std::string problem = {};  // why there is none
  };

  Found<const Numa> numa = {};
  Found<GpuRuntime> runtime = {};
  Found<SdmaDriver> copy_engines = {};
  Found<NicDriver> nics = {};
  Found<Team> team = {nullptr, "it needs a job of several nodes, started by mpirun or srun"};
  HostClock* host_clock = nullptr;
  Clock* clock = nullptr;
  PutRunner* puts = nullptr;
  RingSizes ring_sizes = {};
  bool on_paper = false;   // nothing will run, so an engine whose hardware is described needs no driver
  std::string limit = {};  // of a machine that is not real: the reason for whatever it lacks
  /// Why an engine is not to be offered, or nothing. Some load large libraries when they are.
  std::function<std::string(EngineKind)> objection = {};

  /// Throws RunError if it is missing.
  template <class Driver>
  [[nodiscard]] Driver& need(const Found<Driver>& found) const {
    if (found.driver == nullptr) throw RunError(limit.empty() ? found.problem : limit);
    return *found.driver;
  }
};

/// A whole engine: the rules for planning it, and the way to run it. Only its name and `offer` are needed.
class EngineSpec : public EngineRules {
 public:
  using EngineRules::EngineRules;

  /// Adds its capabilities to the devices that have it, or throws RunError with why none has.
  virtual std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const = 0;
};

EngineKind register_engine(std::unique_ptr<EngineSpec> spec);
const EngineSpec& spec_of(EngineKind engine);

using Engines = std::map<EngineKind, std::unique_ptr<Engine>>;

/// A program calls this before it reads a description or opens a machine. Later calls do nothing.
void register_builtin_engines();

/// Lets every engine that the topology lacks offer itself, or say why it cannot. The topology outlives them.
Engines offer_engines(Topology& topology, const Drivers& drivers);

/// Loading RCCL takes seconds once HIP has started, and milliseconds before. A failure shows in its engine's offer.
void preload_rccl();

// Each is defined in its engine's folder.
std::unique_ptr<EngineSpec> sdma_spec();
std::unique_ptr<EngineSpec> dma_spec();
std::unique_ptr<EngineSpec> kernel_spec();
std::unique_ptr<EngineSpec> tdm_spec();
std::unique_ptr<EngineSpec> cpu_spec();
std::unique_ptr<EngineSpec> nic_spec();
std::unique_ptr<EngineSpec> mpi_spec();
std::unique_ptr<EngineSpec> nccl_spec();
std::unique_ptr<EngineSpec> file_spec();
std::unique_ptr<EngineSpec> staged_spec();

}  // namespace xferlab::executor
