#include "engine/sdma/kfd/thunk.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <iostream>

namespace xferlab::kfd {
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

HsaMemFlags flags_for(Heap heap) {
  HsaMemFlags flags{};
  flags.ui32.NoNUMABind = 1;  // host pages follow the calling thread's policy
  flags.ui32.NonPaged = heap != Heap::host;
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
  for (NodeId id = 0; id < system.NumNodes; ++id) {
    GpuNode node{id, {}};
    check(hsaKmtGetNodeProperties(id, &node.properties), "hsaKmtGetNodeProperties");
    if (node.properties.NumFComputeCores > 0) gpus_.push_back(node);
  }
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

Allocation allocate(Heap heap, NodeId owner, Bytes bytes, std::vector<NodeId> users) {
  constexpr NodeId kFirstCpuNode = 0;  // NonPaged on a GPU's node would mean VRAM
  const Bytes size = round_up(bytes, kPage);
  void* start = nullptr;
  check(hsaKmtAllocMemory(heap == Heap::vram || heap == Heap::uncached ? owner : kFirstCpuNode, size, flags_for(heap),
                          &start),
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

}  // namespace xferlab::kfd
