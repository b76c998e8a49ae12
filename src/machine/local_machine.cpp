#include "machine/local_machine.hpp"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <algorithm>

#include <cstdlib>
#include "base/environment.hpp"
#include "executor/engines/gpu/kernel_puts.hpp"
#include "executor/engines/host_clock.hpp"
#include "machine/bus_survey.hpp"
#include "machine/cgroups.hpp"
#include "machine/examination.hpp"
#include "machine/gpu_load.hpp"
#include "machine/host_load.hpp"
#include "machine/kfd_gpus.hpp"
#include "machine/local_memory.hpp"
#include "machine/modules.hpp"
#include "machine/nic_places.hpp"
#include "machine/runtime_variables.hpp"
#include "parser/hardware.hpp"

namespace xferlab::machine {
namespace {

class LocalMachine final : public Machine {
 public:
  explicit LocalMachine(const LocalSources& sources) : root_(sources.root), management_(sources.management) {
    topology_.name = "local";
    topology_.hostname = read_fact(root_ / "proc/sys/kernel/hostname").value_or("");
    topology_.environment = {{"hostname", topology_.hostname.empty() ? "unknown" : topology_.hostname},
                             {"kernel", read_fact(root_ / "proc/sys/kernel/osrelease").value_or("unknown")},
                             {"processor", processor_model(root_)}};
    for (const auto& [name, file] : {std::pair("nvidia_driver", "sys/module/nvidia/version"),
                                     {"amdgpu_driver", "sys/module/amdgpu/version"},
                                     {"cpu_governor", "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"}}) {
      if (const auto fact = read_fact(root_ / file)) topology_.environment.push_back({name, *fact});
    }
    topology_.processor_limit = cgroup_processors(root_);
    if (topology_.processor_limit) topology_.environment.push_back({"processor_limit", *topology_.processor_limit});
    add_hosts();
    // HIP must have started before a second copy of hsakmt does.
    find_runtime(sources);
    if (runtime_) add_runtime_gpus();
    add_copy_engines(sources);
    place_gpus();
    add_nics(sources);
    survey_bus(topology_, root_, sources.variables);
    drivers_.numa.driver = &numa_;
    drivers_.clock = drivers_.host_clock = &clock_;
    drivers_.objection = sources.objection;
    drivers_.ring_sizes = sources.ring_sizes;
    engines_ = executor::offer_engines(topology_, drivers_);
    executor::GpuMemory* gpu_memory = nullptr;
    if (runtime_) {
      gpu_memory = runtime_.get();
      gpu_data_ = sources.open_test_data(vendor_, *runtime_);
    } else if (kfd_) {
      gpu_memory = kfd_.get();
      gpu_data_ = staged_test_data(*kfd_);
    }
    memory_ = std::make_unique<LocalMemory>(topology_, numa_, gpu_memory, gpu_data_.get(), &engines_);
  }

  [[nodiscard]] const Topology& topology() const override { return topology_; }
  Memory& memory() override { return *memory_; }
  executor::Clock& clock() override { return clock_; }
  executor::Engine& engine(EngineKind kind) override { return *engines_.at(kind); }

  std::unique_ptr<Load> start_load(LoadKind kind, Device device, const Program& beside) override {
    return device.is_gpu() ? start_gpu_load(*runtime_, device, kind)
                           : start_host_load(numa_, device.index, kind, beside);
  }

  executor::ScopedHandle stay_near(Device gpu) override {
    const auto near = topology_.gpus[gpu.index].nearest_host;
    return near ? numa_.stay_on(*near) : nullptr;
  }
  /// Opened when first needed, since a management library is slow to start.
  Sensors& sensors() override {
    if (!sensors_) sensors_ = open_sensors(vendor_, management_(vendor_), topology_.gpus);
    if (!sensors_) sensors_ = std::make_unique<Sensors>();
    return *sensors_;
  }

  Checkup examine() override {
    const auto nvml = vendor_ == Vendor::nvidia ? std::make_unique<NvmlLinks>(management_(vendor_)) : nullptr;
    return examine_machine({topology_, root_, sensors(), nvml.get()});
  }

 private:
  void add_hosts() {
    for (const auto& node : numa_.nodes()) {
      HostInfo& info = topology_.hosts.emplace_back();
      info.os_index = node.os_index;
      info.cores = node.processors.size();
      info.available_bytes =
          available_host_bytes(root_, node.os_index, numa_.nodes().size() == 1).value_or(node.total_bytes);
      const std::string why = why_no_host(root_, node.os_index);
      info.only_by_name = !why.empty();
      if (info.only_by_name)
        topology_.left_out.push_back(
            fmt::format("{}, unless it is named: {}", to_string(host(topology_.hosts.size() - 1)), why));
    }
  }

  void find_runtime(const LocalSources& sources) {
    std::string problems;
    for (const Vendor vendor : {Vendor::amd, Vendor::nvidia}) {
      if (runtime_ || !sources.looks_for_gpus || !gpu_is_installed(root_, vendor)) continue;
      try {
        const std::size_t queues = hardware_queues(vendor);
        runtime_ = sources.open_runtime(vendor);
        runtime_->set_hardware_queues(queues);
        vendor_ = vendor;
      } catch (const RunError& error) {
        problems += fmt::format("{}{}: {}", problems.empty() ? "" : "; ", vendor == Vendor::amd ? "AMD" : "NVIDIA",
                                error.what());
      }
    }
    drivers_.runtime = {runtime_.get(), problems.empty() ? "this machine has no AMD or NVIDIA GPU" : problems};
    if (!runtime_) topology_.unusable_gpus = problems;
  }

  void add_runtime_gpus() {
    const executor::RuntimeFacts& facts = runtime_->facts();
    for (const auto& facts_of_gpu : facts.gpus) {
      GpuInfo& info = topology_.gpus.emplace_back(facts_of_gpu.info);
      if (!info.problem.empty())
        topology_.left_out.push_back(
            fmt::format("{}, whose cases fail: {}", to_string(gpu(topology_.gpus.size() - 1)), info.problem));
      if (const auto node = read_number_fact(root_ / "sys/bus/pci/devices" / info.pci_address / "numa_node")) {
        info.nearest_host = numa_.node_with_os_index(*node);
      }
    }
    topology_.host_memory_kinds = facts.host_memory_kinds;
    topology_.gpu_memory_kinds = facts.gpu_memory_kinds;
    topology_.environment.insert(topology_.environment.end(), facts.environment.begin(), facts.environment.end());
  }

  void add_copy_engines(const LocalSources& sources) {
    try {
      if (!sources.looks_for_gpus || !gpu_is_installed(root_, Vendor::amd))
        throw RunError("this machine has no AMD GPU");
      auto driver = sources.open_kfd();
      if (runtime_) driver->share_with_hip();
      const KfdTopology kfd = read_kfd_topology(root_ / "sys/class/kfd/kfd/topology", root_ / "sys/bus/pci/devices");
      const std::vector<std::uint64_t> minors =
          runtime_ ? render_minors_of(kfd, topology_.gpus)
                   : visible_gpus(driver->render_minors(), kfd, sources.variables, topology_);
      driver->use_gpus(minors);
      adopt_gpus(kfd_gpus(kfd, minors, host_os_indices()));
      for (std::size_t i = 0; i < topology_.gpus.size(); ++i) {
        CopyEngines& engines = topology_.gpus[i].copy_engines;
        engines.save_area_bytes = driver->save_area_bytes(gpu(i));
        engines.engines_in_use = runtime_ ? ~std::uint64_t{0} : std::uint64_t{1} << engines.host_engines >> 1U;
      }
      topology_.environment.push_back({"kfd_interface", driver->interface_version()});
      topology_.environment.push_back({"gpu0_engine_masks", engine_masks(topology_.gpus.front())});
      kfd_ = std::move(driver);
      if (runtime_)
        puts_ = std::make_unique<executor::KernelPuts>(
            *runtime_, [this](Device device, Bytes bytes) { return kfd_->allocate_uncached(device, bytes); });
      drivers_.copy_engines.driver = kfd_.get();
      drivers_.puts = puts_.get();
    } catch (const std::runtime_error& error) {
      drivers_.copy_engines.problem = error.what();
      if (!topology_.unusable_gpus.empty() && gpu_is_installed(root_, Vendor::amd))
        topology_.unusable_gpus += fmt::format("; {}", error.what());
    }
  }

  void place_gpus() {
    const PciTree tree(root_);
    for (auto& info : topology_.gpus) info.pci_path = path_over(tree.links_to(info));
    if (vendor_ == Vendor::nvidia && topology_.gpus.size() > 1)
      classify_peers(NvmlLinks(management_(vendor_)), topology_.gpus);
  }

  void add_nics(const LocalSources& sources) {
    try {
      if (std::error_code missing; std::filesystem::is_empty(root_ / "sys/class/infiniband", missing) || missing)
        throw RunError("this machine has no RDMA device");
      nics_ = visible_nics(sources.open_nics(), root_, sources.variables, topology_);
      topology_.nics = nics_->nics();
      place_nics(topology_, root_);
      std::vector<std::string> problems;
      for (const auto& nic : topology_.nics) {
        if (!nic.problem.empty()) problems.push_back(nic.name + ": " + nic.problem);
      }
      if (problems.size() == topology_.nics.size()) throw RunError(fmt::format("{}", fmt::join(problems, "; ")));
      drivers_.nics.driver = nics_.get();
    } catch (const RunError& error) {
      drivers_.nics.problem = error.what();
    }
  }

  [[nodiscard]] std::vector<std::size_t> host_os_indices() const {
    std::vector<std::size_t> indices;
    indices.reserve(topology_.hosts.size());
    for (const auto& info : topology_.hosts) indices.push_back(info.os_index);
    return indices;
  }

  /// With HIP, the driver adds its engines and links to the runtime's GPUs; without, its GPUs are all there are.
  void adopt_gpus(std::vector<GpuInfo> gpus) {
    if (std::ranges::none_of(gpus, [](const GpuInfo& info) { return info.copy_engines.count() != 0; })) {
      throw RunError(executor::kUnknownSdmaChip);
    }
    for (std::size_t i = 0; i < topology_.gpus.size(); ++i) {
      const GpuInfo& known = topology_.gpus[i];
      // HIP calls even an Instinct "AMD Radeon Graphics" if libdrm lacks its id.
      const auto names_a_chip = [](const GpuInfo& info) {
        return !parser::hardware().chip_named(info.model).name.empty();
      };
      if (names_a_chip(known) || !names_a_chip(gpus[i])) gpus[i].model = known.model;
      gpus[i].problem = known.problem;
      gpus[i].memory_clock_mhz = known.memory_clock_mhz;
      gpus[i].available_bytes = known.available_bytes;
      std::erase_if(gpus[i].links,
                    [&known](const Link& link) { return link.to.is_gpu() && known.link_to(link.to) == nullptr; });
    }
    if (!runtime_) topology_.host_memory_kinds = {MemoryKind::pinned, MemoryKind::coherent};
    topology_.gpus = std::move(gpus);
    topology_.unusable_gpus.clear();
  }

  std::filesystem::path root_;
  std::function<SymbolFinder(Vendor)> management_;
  Topology topology_;
  executor::Numa numa_;
  executor::HostClock clock_;
  std::unique_ptr<executor::GpuRuntime> runtime_;
  std::unique_ptr<executor::KfdDriver> kfd_;
  std::unique_ptr<executor::PutRunner> puts_;
  std::unique_ptr<executor::NicDriver> nics_;
  Vendor vendor_ = Vendor::amd;
  std::unique_ptr<Sensors> sensors_;
  std::unique_ptr<GpuTestData> gpu_data_;
  std::unique_ptr<Memory> memory_;
  executor::Drivers drivers_;
  executor::Engines engines_;
};

}  // namespace

std::unique_ptr<executor::GpuRuntime> LocalSources::open_runtime_module(Vendor vendor) {
  if (vendor == Vendor::amd) {
    module_symbol(runtime_module(vendor),
                  executor::kOpenGpuRuntime);  // first, or RCCL would choose which HIP is loaded
    executor::preload_rccl();
  }
  return open_module<executor::GpuRuntime>(runtime_module(vendor), executor::kOpenGpuRuntime);
}

std::unique_ptr<GpuTestData> LocalSources::open_test_data_module(Vendor vendor, executor::GpuRuntime& runtime) {
  auto* open = reinterpret_cast<OpenGpuTestData*>(module_symbol(runtime_module(vendor), kOpenGpuTestData));
  return std::unique_ptr<GpuTestData>(open(runtime));
}

std::unique_ptr<executor::KfdDriver> LocalSources::open_kfd_module() {
  return open_module<executor::KfdDriver>("hsakmt", executor::kOpenKfdDriver);
}

std::unique_ptr<executor::NicDriver> LocalSources::open_verbs_module() {
  return open_module<executor::NicDriver>("verbs", executor::kOpenNicDriver);
}

std::optional<std::string> LocalSources::own_variable(const char* name) { return environment_variable(name); }

LocalSources& usual_sources() {
  static LocalSources sources;
  return sources;
}

std::unique_ptr<Machine> open_local_machine(const LocalSources& sources) {
  return std::make_unique<LocalMachine>(sources);
}

}  // namespace xferlab::machine
