#include "machine/kfd_gpus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "interop/topologies/amd_smi.hpp"
#include "parser/hardware.hpp"

namespace xferlab::machine {
namespace {

using Nodes = std::vector<const KfdNode*>;

constexpr std::uint64_t kGfx90a = 90010;

std::string architecture(std::uint64_t version) {
  return fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
}

std::optional<Dialect> dialect_of(std::uint64_t version) {
  const std::uint64_t family = version / 100;
  if (version == kGfx90a || family == 904 || family == 905) return Dialect::gfx9;
  return family == 1205 ? std::optional(Dialect::gfx1250) : std::nullopt;
}

std::string model_of(const KfdNode& node) {
  const std::uint64_t id = node.property("device_id");
  const std::string& name = parser::hardware().chip_with_id(id).name;
  return name.empty() ? fmt::format("AMD GPU {:#06x}", id) : "AMD Instinct " + name;
}

/// A GPU's first direct link that does not lead to another GPU.
const KfdLink* host_link(const KfdTopology& kfd, const KfdNode& node) {
  const auto found = std::ranges::find_if(node.links, [&kfd](const KfdLink& link) {
    const auto other = std::ranges::find(kfd, link.to, &KfdNode::number);
    return !link.indirect && (other == kfd.end() ? link.type == kKfdPcieLink : !other->is_gpu());
  });
  return found == node.links.end() ? nullptr : &*found;
}

std::vector<Field> details_of(const KfdNode& node, const KfdLink* to_host) {
  const auto known = [](const auto& value) { return value ? Value(std::uint64_t{*value}) : Value(); };
  const auto count = [&node](auto is_counted) {
    return static_cast<std::uint64_t>(std::ranges::count_if(node.links, is_counted));
  };
  return {{"node", node.number},
          {"gpu_id", known(node.gpu_id)},
          {"device_id", node.property("device_id")},
          {"gfx_target_version", node.property("gfx_target_version")},
          {"num_xcc", std::max<std::uint64_t>(1, node.property("num_xcc"))},
          {"sdma_engines", node.property("num_sdma_engines")},
          {"sdma_xgmi_engines", node.property("num_sdma_xgmi_engines")},
          {"sdma_queues_per_engine", node.property("num_sdma_queues_per_engine")},
          {"hive_id", std::to_string(node.property("hive_id"))},
          {"module_id", known(node.module_id)},
          {"vram_bytes", known(node.memory_bytes)},
          {"host_node", to_host != nullptr ? Value(to_host->to) : Value()},
          {"host_engine_mask", to_host != nullptr ? Value(to_host->engine_mask) : Value()},
          {"xgmi_links", count([](const KfdLink& link) { return !link.indirect && link.type == kKfdXgmiLink; })},
          {"p2p_links", count([](const KfdLink& link) { return link.indirect; })}};
}

/// Only gfx90a bundles links.
Link described_link(const KfdLink& link, Device to, std::uint64_t version) {
  if (link.type != kKfdXgmiLink) return {to, LinkKind::pcie, link.engine_mask};
  return {to,
          LinkKind::xgmi,
          link.engine_mask,
          true,
          version == kGfx90a && to.is_gpu() ? link.megabytes_per_s / interop::kXgmiLaneRate : 1,
          interop::is_relayed_xgmi(link.weight)};
}

GpuInfo describe(const KfdTopology& kfd, const KfdNode& node, const std::map<std::uint64_t, Device>& devices) {
  constexpr std::uint64_t kMostEngines = 32;  // of each kind, so that a mask holds them all
  const std::uint64_t version = node.property("gfx_target_version");
  const KfdLink* to_host = host_link(kfd, node);
  GpuInfo info;
  info.model = model_of(node);
  info.arch = architecture(version);
  info.pci_address = node.pci_address();
  info.compute_units = node.property("simd_count") / std::max<std::uint64_t>(1, node.property("simd_per_cu"));
  info.clock_mhz = node.property("max_engine_clk_fcompute");
  info.available_bytes = node.memory_bytes;
  info.details = details_of(node, to_host);
  for (const auto& link : node.links) {
    const auto device = devices.find(link.to);
    if (device == devices.end() || info.link_to(device->second) != nullptr) continue;
    info.links.push_back(described_link(link, device->second, version));
    if (&link == to_host) info.nearest_host = device->second.index;
  }
  std::ranges::sort(info.links, {}, &Link::to);

  const auto dialect = dialect_of(version);
  if (!dialect || node.property("num_sdma_engines") == 0) return info;
  constexpr std::uint64_t kNoAtomics64 = 1U << 3U;
  constexpr std::size_t kUsualQueues = 8;
  const std::size_t queues = node.property("num_sdma_queues_per_engine");
  info.copy_engines = {*dialect,
                       std::min(kMostEngines, node.property("num_sdma_engines")),
                       std::min(kMostEngines, node.property("num_sdma_xgmi_engines")),
                       node.module_id,
                       version == kGfx90a,
                       *dialect == Dialect::gfx9 && version != kGfx90a,
                       queues != 0 ? queues : kUsualQueues,
                       version != kGfx90a,
                       to_host == nullptr || (to_host->flags & kNoAtomics64) == 0};
  return info;
}

std::vector<GpuInfo> describe_all(const KfdTopology& kfd, const Nodes& gpus, const std::vector<std::size_t>& hosts) {
  // The driver numbers CPU nodes first, as the system numbers its NUMA nodes.
  std::map<std::uint64_t, Device> devices;
  for (std::size_t i = 0; i < hosts.size(); ++i) devices[hosts[i]] = host(i);
  for (std::size_t i = 0; i < gpus.size(); ++i) devices[gpus[i]->number] = gpu(i);
  std::vector<GpuInfo> infos;
  infos.reserve(gpus.size());
  for (const KfdNode* node : gpus) infos.push_back(describe(kfd, *node, devices));
  return infos;
}

template <class Matches>
const KfdNode& only_gpu(const KfdTopology& kfd, const std::string& what, const Matches& matches) {
  const auto is_it = [&](const KfdNode& node) { return node.is_gpu() && matches(node); };
  const auto count = std::ranges::count_if(kfd, is_it);
  if (count != 1) throw RunError(fmt::format("{} matches {} GPUs of the KFD topology, not one", what, count));
  return *std::ranges::find_if(kfd, is_it);
}

}  // namespace

std::vector<GpuInfo> kfd_gpus(const KfdTopology& kfd, const std::vector<std::uint64_t>& render_minors,
                              const std::vector<std::size_t>& hosts) {
  Nodes gpus;
  for (const std::uint64_t minor : render_minors) {
    gpus.push_back(&only_gpu(kfd, fmt::format("/dev/dri/renderD{}", minor),
                             [minor](const KfdNode& node) { return node.property("drm_render_minor") == minor; }));
  }
  return describe_all(kfd, gpus, hosts);
}

std::vector<std::uint64_t> render_minors_of(const KfdTopology& kfd, const std::vector<GpuInfo>& gpus) {
  std::vector<std::uint64_t> minors;
  for (const auto& info : gpus) {
    if (std::ranges::count(gpus, info.pci_address, &GpuInfo::pci_address) > 1) {
      throw RunError(fmt::format(
          "HIP gives several GPUs the PCI address {}, so their SDMA engines cannot be told apart", info.pci_address));
    }
    const auto same_address = [&info](const KfdNode& node) { return node.pci_address() == info.pci_address; };
    minors.push_back(only_gpu(kfd, "PCI address " + info.pci_address, same_address).property("drm_render_minor"));
  }
  return minors;
}

Topology kfd_machine(const KfdTopology& kfd) {
  // A partial dump may lack the CPU nodes that its links lead to.
  std::map<std::size_t, HostInfo> hosts;
  Nodes gpus;
  for (const auto& node : kfd) {
    if (!node.is_gpu()) {
      hosts[node.number] = {node.number, node.property("cpu_cores_count"), node.memory_bytes, {}};
      continue;
    }
    gpus.push_back(&node);
    if (const KfdLink* link = host_link(kfd, node)) hosts[link->to].os_index = link->to;
  }
  Topology topology;
  std::vector<std::size_t> numbers;
  for (const auto& [number, info] : hosts) {
    numbers.push_back(number);
    HostInfo& own = topology.hosts.emplace_back(info);
    const bool is_described = std::ranges::count(kfd, number, &KfdNode::number) != 0;
    own.only_by_name = own.available_bytes == 0 || (is_described && own.cores == 0);
    if (own.only_by_name)
      topology.left_out.push_back(fmt::format("{}, unless it is named: it has no {}",
                                              to_string(host(numbers.size() - 1)),
                                              own.available_bytes == 0 ? "memory" : "processors"));
  }
  topology.gpus = describe_all(kfd, gpus, numbers);
  topology.host_memory_kinds = {MemoryKind::pinned, MemoryKind::coherent, MemoryKind::noncoherent,
                                MemoryKind::uncached};
  topology.gpu_memory_kinds = {MemoryKind::fine, MemoryKind::uncached};
  return topology;
}

std::string engine_masks(const GpuInfo& gpu) {
  std::string text;
  for (const auto& link : gpu.links)
    text += fmt::format("{}{}={:#x}", text.empty() ? "" : " ", to_string(link.to), link.engine_mask);
  return text;
}

}  // namespace xferlab::machine
