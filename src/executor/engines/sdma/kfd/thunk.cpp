#include "executor/engines/sdma/kfd/thunk.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <set>

namespace xferlab::executor::kfd {
namespace {

std::string failure(HSAKMT_STATUS status, const char* call) {
  std::string meaning;
  if (status == HSAKMT_STATUS_INVALID_PARAMETER) meaning = " (invalid parameter)";
  if (status == HSAKMT_STATUS_NO_MEMORY) meaning = " (no memory)";
  if (status == HSAKMT_STATUS_NOT_SUPPORTED) meaning = " (not supported)";
  return fmt::format("{} failed with status {}{}", call, static_cast<int>(status), meaning);
}

std::string advice_on_opening() {
  if (access("/dev/kfd", R_OK | W_OK) == 0) return "/dev/kfd is there; check that ROCm and the amdgpu driver match";
  if (errno == ENOENT) {
    return "/dev/kfd does not exist; load the amdgpu driver, or give the container --device=/dev/kfd --device=/dev/dri";
  }
  return "no permission for /dev/kfd; add this user to the render and video groups, and log in again";
}

bool is_vram(Heap heap) { return heap == Heap::vram || heap == Heap::uncached; }

NodeId nearest_cpu(const GpuNode& gpu, const std::set<NodeId>& cpus) {
  std::vector<HsaIoLinkProperties> links(gpu.properties.NumIOLinks);
  if (links.empty()) return 0;
  check(hsaKmtGetNodeIoLinkProperties(gpu.id, gpu.properties.NumIOLinks, links.data()),
        "hsaKmtGetNodeIoLinkProperties");
  std::ranges::stable_sort(links, {}, &HsaIoLinkProperties::Weight);
  const auto found = std::ranges::find_if(links, [&cpus](const auto& link) { return cpus.contains(link.NodeTo); });
  return found != links.end() ? found->NodeTo : 0;
}

HsaMemFlags flags_for(Heap heap) {
  HsaMemFlags flags{};
  flags.ui32.NoNUMABind = heap != Heap::ring;  // other host pages follow the calling thread's policy
  flags.ui32.NonPaged = is_vram(heap);  // host memory that is not paged would come from the first GPU's NUMA node
  flags.ui32.HostAccess = heap != Heap::vram;
  flags.ui32.CoarseGrain = heap == Heap::vram;
  flags.ui32.ExecuteAccess = heap == Heap::ring || heap == Heap::uncached;
  flags.ui32.Uncached = flags.ui32.ExecuteAccess;
  return flags;
}

}  // namespace

void check(HSAKMT_STATUS status, const char* call, const std::string& advice) {
  if (status != HSAKMT_STATUS_SUCCESS) throw RunError(failure(status, call) + (advice.empty() ? "" : ": " + advice));
}

void warn_unless_ok(HSAKMT_STATUS status, const char* call) {
  if (status != HSAKMT_STATUS_SUCCESS) std::cerr << "warning: " << failure(status, call) << '\n';
}

Connection::Connection() {
  // Where HIP shares this library it has opened the device already, and the count still goes up.
  if (const HSAKMT_STATUS status = hsaKmtOpenKFD(); status != HSAKMT_STATUS_KERNEL_ALREADY_OPENED) {
    check(status, "hsaKmtOpenKFD", advice_on_opening());
  }
  open_ = Hold(this, [](Connection*) { warn_unless_ok(hsaKmtCloseKFD(), "hsaKmtCloseKFD"); });
  check(hsaKmtGetVersion(&version_), "hsaKmtGetVersion");

  HsaSystemProperties system{};
  check(hsaKmtAcquireSystemProperties(&system), "hsaKmtAcquireSystemProperties",
        "one cause is that beside HIP this needs hsakmt from ROCm 5.5 or later, and one shared libdrm_amdgpu");
  topology_ =
      Hold(this, [](Connection*) { warn_unless_ok(hsaKmtReleaseSystemProperties(), "hsaKmtReleaseSystemProperties"); });
  std::set<NodeId> cpus;
  for (NodeId id = 0; id < system.NumNodes; ++id) {
    GpuNode node{id, {}};
    check(hsaKmtGetNodeProperties(id, &node.properties), "hsaKmtGetNodeProperties");
    if (node.properties.NumFComputeCores > 0) {
      gpus_.push_back(node);
    } else if (node.properties.NumCPUCores > 0) {
      cpus.insert(id);
    }
  }
  for (GpuNode& gpu : gpus_) gpu.nearest_cpu = nearest_cpu(gpu, cpus);
  if (gpus_.empty()) {
    throw RunError(
        "the driver shows no GPU; this user needs access to /dev/dri/renderD* (the render group, or "
        "--device=/dev/dri)");
  }
}

std::string Connection::version() const {
  return fmt::format("{}.{}", version_.KernelInterfaceMajorVersion, version_.KernelInterfaceMinorVersion);
}

bool Connection::chooses_engines() const {
  constexpr std::pair<HSAuint32, HSAuint32> kFirstVersion{1, 17};
  return XFERLAB_HSAKMT_CHOOSES_ENGINES != 0 &&
         std::pair(version_.KernelInterfaceMajorVersion, version_.KernelInterfaceMinorVersion) >= kFirstVersion;
}

Bytes save_area_bytes(const HsaNodeProperties& properties) {
  constexpr Bytes kRegisters = (512 + 16 + 4) * kKiB;  // vector, scalar and hardware ones
  return properties.NumFComputeCores / std::max(1U, properties.NumSIMDPerCU) *
         (kRegisters + properties.LDSSizeInKB * kKiB);
}

Allocation allocate(Heap heap, const GpuNode& owner, Bytes bytes, std::vector<NodeId> users) {
  const Bytes size = round_up(bytes, kPage);
  void* start = nullptr;
  check(hsaKmtAllocMemory(is_vram(heap) ? owner.id : owner.nearest_cpu, size, flags_for(heap), &start),
        "hsaKmtAllocMemory");
  const auto free = [size](std::byte* pointer) { warn_unless_ok(hsaKmtFreeMemory(pointer, size), "hsaKmtFreeMemory"); };
  Allocation unmapped(static_cast<std::byte*>(start), free);
  // The flags' type changes name in ROCm 10, so it goes unnamed.
  check(hsaKmtMapMemoryToGPUNodes(start, size, nullptr, {}, users.size(), users.data()), "hsaKmtMapMemoryToGPUNodes");
  return {unmapped.release(), [free](std::byte* pointer) {
            warn_unless_ok(hsaKmtUnmapMemoryToGPU(pointer), "hsaKmtUnmapMemoryToGPU");
            free(pointer);
          }};
}

}  // namespace xferlab::executor::kfd
