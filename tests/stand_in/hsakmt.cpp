// The stand-in's C interface. A call that the kernel or the real library would reject is recorded as a violation.

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "executor/engines/sdma/kfd/thunk.hpp"
#include "machine/machine.hpp"
#include "stand_in/kernel.hpp"
#include "support/namespaces.hpp"

namespace {

using namespace stand_in;
using xferlab::address_of;

struct Rejection {
  const char* rule;
};

void insist(bool holds, const char* rule) {
  if (!holds) throw Rejection{rule};  // NOLINT(misc-throw-by-value-catch-by-reference)
}

enum class Needs : std::uint8_t { nothing, device, topology };

template <class Body>
HSAKMT_STATUS call(const char* name, Needs needs, const Body& body) {
  Kernel& kernel = *Kernel::current();
  const std::scoped_lock lock(kernel.mutex);
  if (++kernel.calls == kernel.failing_call) {
    kernel.failed_call = name;
    return HSAKMT_STATUS_ERROR;
  }
  try {
    insist(needs == Needs::nothing || kernel.opens > 0, "the device is not open");
    insist(needs != Needs::topology || kernel.topology_acquired, "the topology has not been acquired");
    return body(kernel);
  } catch (const Rejection& rejection) {
    kernel.violations.push_back(std::string(name) + ": " + rejection.rule);
    return HSAKMT_STATUS_INVALID_PARAMETER;
  }
}

bool is_gpu(HSAuint32 node) { return node >= 1 && node <= kGpus; }

HSAuint32 cpu_of(HSAuint32 gpu) { return gpu > kGpus / 2 ? kFarCpu : 0; }

Region& region_at(Kernel& kernel, const void* start) {
  const auto found = kernel.regions.find(address_of(start));
  insist(found != kernel.regions.end(), "not the start of an allocation");
  return found->second;
}

void require_unused(const Kernel& kernel, const void* start) {
  for (const auto& [id, queue] : kernel.queues) {
    insist(queue.ring != address_of(start), "a queue still has this ring");
    insist(!queue.hung && !queue.parked, "a queue with unfinished work may still touch this memory");
  }
}

/// `engines` are those that will do; slot s is on the (s mod their number)th.
HSAKMT_STATUS create_queue(Kernel& kernel, HSAuint32 node, std::pair<std::uint32_t, std::uint32_t> engines, void* ring,
                           HSAuint64 bytes, HsaQueueResource* out) {
  const Region& region = region_at(kernel, ring);
  insist(is_gpu(node) && region.mapped.contains(node), "the ring is not mapped to the GPU");
  insist(region.bytes == bytes && std::has_single_bit(bytes), "a ring is one whole allocation, a power of two long");
  HsaMemFlags flags{};
  flags.Value = region.flags;
  insist(flags.ui32.ExecuteAccess && flags.ui32.HostAccess && region.vram.empty(), "the ring has the wrong flags");
  insist(region.node == node || (region.node == cpu_of(node) && !flags.ui32.NonPaged && !flags.ui32.NoNUMABind),
         "the ring is not on the NUMA node of its GPU");
  const auto [first, count] = engines;
  for (std::uint32_t slot = 0; slot < count * kQueuesPerEngine; ++slot) {
    const Queue wanted{node, first + slot % count, slot / count, address_of(ring), bytes};
    const auto occupies = [&wanted](const auto& other) {
      return other.second.node == wanted.node && other.second.engine == wanted.engine &&
             other.second.slot == wanted.slot;
    };
    if (std::ranges::any_of(kernel.queues, occupies)) continue;
    out->QueueId = kernel.next_queue++;
    Queue& queue = kernel.queues[out->QueueId] = wanted;
    out->Queue_read_ptr_aql = &queue.words->read;
    out->Queue_write_ptr_aql = &queue.words->write;
    out->Queue_DoorBell_aql = &queue.words->doorbell;
    return HSAKMT_STATUS_SUCCESS;
  }
  return HSAKMT_STATUS_ERROR;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)

HSAKMT_STATUS hsaKmtOpenKFD() {
  return call("hsaKmtOpenKFD", Needs::nothing, [](Kernel& kernel) {
    return kernel.opens++ > 0 || kernel.opened_by_hip ? HSAKMT_STATUS_KERNEL_ALREADY_OPENED : HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtCloseKFD() {
  return call("hsaKmtCloseKFD", Needs::device, [](Kernel& kernel) {
    --kernel.opens;
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo* version) {
  return call("hsaKmtGetVersion", Needs::device, [&](Kernel& kernel) {
    *version = {1, kernel.minor_version};
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties* system) {
  return call("hsaKmtAcquireSystemProperties", Needs::device, [&](Kernel& kernel) {
    kernel.topology_acquired = true;
    system->NumNodes = 1 + kFarCpu;
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtReleaseSystemProperties() {
  return call("hsaKmtReleaseSystemProperties", Needs::topology, [](Kernel& kernel) {
    kernel.topology_acquired = false;
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 node, HsaNodeProperties* properties) {
  return call("hsaKmtGetNodeProperties", Needs::topology, [&](Kernel&) {
    insist(node <= kFarCpu, "no such node");
    *properties = {};
    properties->NumCPUCores = is_gpu(node) ? 0 : 8;
    if (!is_gpu(node)) return HSAKMT_STATUS_SUCCESS;
    properties->NumFComputeCores = 1216;
    properties->NumSIMDPerCU = 4;
    properties->LDSSizeInKB = 64;
    properties->NumIOLinks = 2;
    properties->EngineId.ui32.Major = 9;
    properties->DrmRenderMinor = static_cast<HSAint32>(128 + node);
    properties->NumSdmaEngines = kHostEngines;
    properties->NumSdmaXgmiEngines = kXgmiEngines;
    properties->NumSdmaQueuesPerEngine = kQueuesPerEngine;
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtGetNodeIoLinkProperties(HSAuint32 node, HSAuint32 count, HsaIoLinkProperties* links) {
  return call("hsaKmtGetNodeIoLinkProperties", Needs::topology, [&](Kernel&) {
    insist(is_gpu(node) && count == 2, "not the links that the node has");
    links[0].NodeTo = node % kGpus + 1;
    links[0].Weight = 15;
    links[1].NodeTo = cpu_of(node);
    links[1].Weight = 20;
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 node, HsaClockCounters* counters) {
  return call("hsaKmtGetClockCounters", Needs::topology, [&](Kernel&) {
    insist(is_gpu(node), "not a GPU");
    counters->GPUClockCounter = gpu_ticks();
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtAllocMemory(HSAuint32 node, HSAuint64 bytes, HsaMemFlags flags, void** start) {
  return call("hsaKmtAllocMemory", Needs::topology, [&](Kernel& kernel) {
    insist(node <= kFarCpu && bytes != 0 && bytes % 4096 == 0, "no such node, or not whole pages");
    const bool vram = is_gpu(node) && flags.ui32.NonPaged && !flags.ui32.HostAccess;
    *start = mmap(nullptr, bytes, vram ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!vram) std::memset(*start, 0xEE, std::min<HSAuint64>(bytes, 1U << 16U));  // nothing promises zeros
    kernel.regions[address_of(*start)] = {bytes, flags.Value, node, std::vector<std::byte>(vram ? bytes : 0), {}};
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtFreeMemory(void* start, HSAuint64 bytes) {
  return call("hsaKmtFreeMemory", Needs::topology, [&](Kernel& kernel) {
    const Region& region = region_at(kernel, start);
    insist(region.bytes == bytes, "not the size that was allocated");
    insist(region.mapped.empty() || kernel.failed_call == "hsaKmtUnmapMemoryToGPU", "still mapped");
    munmap(start, bytes);
    kernel.regions.erase(address_of(start));
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtMapMemoryToGPUNodes(void* start, HSAuint64 bytes, HSAuint64* /*alternate*/,
                                        HsaMemMapFlags /*flags*/, HSAuint64 count, HSAuint32* nodes) {
  return call("hsaKmtMapMemoryToGPUNodes", Needs::topology, [&](Kernel& kernel) {
    Region& region = region_at(kernel, start);
    insist(region.bytes == bytes && count > 0 && std::all_of(nodes, nodes + count, is_gpu),
           "a wrong size, or a node that is not a GPU");
    region.mapped = {nodes, nodes + count};
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtUnmapMemoryToGPU(void* start) {
  return call("hsaKmtUnmapMemoryToGPU", Needs::topology, [&](Kernel& kernel) {
    require_unused(kernel, start);
    region_at(kernel, start).mapped.clear();
    return HSAKMT_STATUS_SUCCESS;
  });
}

HSAKMT_STATUS hsaKmtCreateQueue(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 percentage,
                                HSA_QUEUE_PRIORITY /*priority*/, void* ring, HSAuint64 bytes, HsaEvent* event,
                                HsaQueueResource* out) {
  return call("hsaKmtCreateQueue", Needs::topology, [&](Kernel& kernel) {
    insist((type == HSA_QUEUE_SDMA || type == HSA_QUEUE_SDMA_XGMI) && percentage == 100 && event == nullptr,
           "a wrong type, percentage or event");
    return create_queue(kernel, node,
                        type == HSA_QUEUE_SDMA ? std::pair(0U, kHostEngines) : std::pair(kHostEngines, kXgmiEngines),
                        ring, bytes, out);
  });
}

#if XFERLAB_HSAKMT_CHOOSES_ENGINES
HSAKMT_STATUS hsaKmtCreateQueueExt(HSAuint32 node, HSA_QUEUE_TYPE type, HSAuint32 percentage,
                                   HSA_QUEUE_PRIORITY /*priority*/, HSAuint32 engine, void* ring, HSAuint64 bytes,
                                   HsaEvent* event, HsaQueueResource* out) {
  return call("hsaKmtCreateQueueExt", Needs::topology, [&](Kernel& kernel) {
    insist(kernel.minor_version >= 17, "this kernel cannot choose an engine");
    insist(type == HSA_QUEUE_SDMA_BY_ENG_ID && percentage == 100 && event == nullptr,
           "a wrong type, percentage or event");
    insist(engine < kHostEngines + kXgmiEngines, "no such engine");
    return create_queue(kernel, node, {engine, 1}, ring, bytes, out);
  });
}
#endif

HSAKMT_STATUS hsaKmtDestroyQueue(HSA_QUEUEID id) {
  return call("hsaKmtDestroyQueue", Needs::topology, [&](Kernel& kernel) {
    const auto found = kernel.queues.find(id);
    insist(found != kernel.queues.end(), "no such queue");
    Queue& queue = found->second;
    while (kernel.step(queue)) {
    }
    insist(!queue.hung && (!queue.parked || kernel.allow_parked_destroy), "the queue is hung, or parked on a poll");
    kernel.queues.erase(found);
    return HSAKMT_STATUS_SUCCESS;
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-non-const-parameter)
