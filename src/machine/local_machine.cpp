#include "machine/local_machine.hpp"

#include <fmt/format.h>

#include "engine/cpu/cpu_engine.hpp"
#include "engine/gpu/dma_engine.hpp"
#include "engine/gpu/kernel_engine.hpp"
#include "machine/local_memory.hpp"
#include "machine/modules.hpp"

namespace xferlab {
namespace {

class LocalMachine final : public Machine {
 public:
  explicit LocalMachine(const LocalSources& sources) : root_(sources.root) {
    topology_.name = "local";
    topology_.environment = {{"hostname", read_fact(root_ / "proc/sys/kernel/hostname").value_or("unknown")},
                             {"kernel", read_fact(root_ / "proc/sys/kernel/osrelease").value_or("unknown")},
                             {"processor", processor_model(root_)}};
    add_hosts();
    find_runtime(sources);
    if (runtime_) add_runtime_gpus();
    memory_ = std::make_unique<LocalMemory>(topology_, numa_, runtime_.get());
  }

  [[nodiscard]] const Topology& topology() const override { return topology_; }
  Memory& memory() override { return *memory_; }
  Clock& clock() override { return clock_; }
  Engine& engine(EngineKind kind) override { return *engines_.at(kind); }

 private:
  void add_hosts() {
    for (const auto& node : numa_.nodes()) {
      HostInfo& info = topology_.hosts.emplace_back();
      info.os_index = node.os_index;
      info.cores = node.processors.size();
      info.available_bytes =
          available_host_bytes(root_, node.os_index, numa_.nodes().size() == 1).value_or(node.total_bytes);
      if (info.cores != 0) info.engines[EngineKind::cpu] = CpuEngine::capabilities();
    }
    engines_[EngineKind::cpu] = std::make_unique<CpuEngine>(numa_, clock_);
  }

  void find_runtime(const LocalSources& sources) {
    std::string problems;
    for (const Vendor vendor : {Vendor::amd, Vendor::nvidia}) {
      if (runtime_ || !gpu_is_installed(root_, vendor)) continue;
      try {
        runtime_ = sources.open_runtime(vendor);
      } catch (const RunError& error) {
        problems += fmt::format("{}{}: {}", problems.empty() ? "" : "; ", vendor == Vendor::amd ? "AMD" : "NVIDIA",
                                error.what());
      }
    }
    if (runtime_) return;
    topology_.unusable_gpus = problems;
    for (const EngineKind engine : {EngineKind::dma, EngineKind::kernel}) {
      topology_.missing_engines[engine] = problems.empty() ? "this machine has no AMD or NVIDIA GPU" : problems;
    }
  }

  void add_runtime_gpus() {
    const RuntimeFacts& facts = runtime_->facts();
    for (const auto& facts_of_gpu : facts.gpus) {
      const Device device = gpu(topology_.gpus.size());
      GpuInfo& info = topology_.gpus.emplace_back(facts_of_gpu.info);
      if (const auto node = read_number_fact(root_ / "sys/bus/pci/devices" / info.pci_address / "numa_node")) {
        info.nearest_host = numa_.node_with_os_index(*node);
      }
      info.engines[EngineKind::dma] = DmaEngine::capabilities(facts_of_gpu);
      info.engines[EngineKind::kernel] = KernelEngine::capabilities(*runtime_, device);
    }
    topology_.host_memory_kinds = facts.host_memory_kinds;
    topology_.gpu_memory_kinds = facts.gpu_memory_kinds;
    topology_.environment.insert(topology_.environment.end(), facts.environment.begin(), facts.environment.end());
    engines_[EngineKind::dma] = std::make_unique<DmaEngine>(*runtime_);
    engines_[EngineKind::kernel] = std::make_unique<KernelEngine>(*runtime_);
  }

  std::filesystem::path root_;
  Topology topology_;
  Numa numa_;
  HostClock clock_;
  std::unique_ptr<GpuRuntime> runtime_;
  std::unique_ptr<Memory> memory_;
  std::map<EngineKind, std::unique_ptr<Engine>> engines_;
};

}  // namespace

std::unique_ptr<GpuRuntime> LocalSources::open_runtime_module(Vendor vendor) {
  return open_module<GpuRuntime>(vendor == Vendor::amd ? "hip" : "cuda", kOpenGpuRuntime);
}

std::unique_ptr<Machine> open_local_machine(const LocalSources& sources) {
  return std::make_unique<LocalMachine>(sources);
}

}  // namespace xferlab
