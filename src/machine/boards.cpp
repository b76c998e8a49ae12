#include "machine/boards.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "machine/kfd_gpus.hpp"
#include "machine/nic_places.hpp"

namespace xferlab::machine {
namespace {

constexpr std::uint64_t kHosts = 2;
constexpr std::uint64_t kGpusPerHost = parser::kBoardGpus / kHosts;
constexpr std::uint64_t kHostEngines = 2;
constexpr std::uint64_t kHostEngineMask = 0b11;

KfdLink peer_link(const parser::Board& board, const parser::Chip& chip, std::uint64_t index, std::uint64_t peer) {
  if (peer / board.hive_size != index / board.hive_size) return {kHosts + peer, kKfdPcieLink, kHostEngineMask, 0, true};
  const std::uint64_t mask = kHostEngines + chip.xgmi_engines == parser::kModuleEngines
                                 ? std::uint64_t{1} << parser::hardware().engine_by_module.at(index).at(peer)
                                 : ((std::uint64_t{1} << chip.xgmi_engines) - 1) << kHostEngines;
  const std::uint64_t lanes = board.xgmi_lanes ? board.xgmi_lanes->at(index).at(peer) : 1;
  return {kHosts + peer, kKfdXgmiLink, mask, 0, false, lanes != 0 ? 15U : 30U, lanes * 50'000};
}

KfdNode gpu_node(const parser::Board& board, std::uint64_t index) {
  const parser::Chip& chip = parser::hardware().chip_named(board.gpu.model);
  KfdNode node;
  node.number = kHosts + index;
  node.memory_bytes = board.memory;
  node.module_id = index;
  node.properties = {{"simd_count", 4 * chip.compute_units},
                     {"simd_per_cu", 4},
                     {"gfx_target_version", board.gfx_target_version},
                     {"device_id", chip.device_ids.at(0)},
                     {"location_id", (index + 1) << 12U},
                     {"drm_render_minor", 128 + index},
                     {"hive_id", 1 + index / board.hive_size},
                     {"num_sdma_engines", kHostEngines},
                     {"num_sdma_xgmi_engines", chip.xgmi_engines},
                     {"num_sdma_queues_per_engine", 8}};
  node.links.push_back({index / kGpusPerHost, kKfdPcieLink, kHostEngineMask});
  for (std::uint64_t peer = 0; peer < parser::kBoardGpus; ++peer) {
    if (peer != index) node.links.push_back(peer_link(board, chip, index, peer));
  }
  return node;
}

Topology nvidia_machine(const parser::Board& board) {
  const parser::Chip& chip = parser::hardware().chip_named(board.gpu.model);
  GpuInfo model;
  model.model = board.gpu.model;
  model.arch = board.arch;
  model.compute_units = chip.compute_units;
  model.switch_links = chip.switch_links;
  model.available_bytes = board.memory;
  Topology machine;
  for (std::size_t i = 0; i < kHosts; ++i) machine.hosts.push_back({i, 64, kTiB, {}});
  for (std::size_t i = 0; i < parser::kBoardGpus; ++i) {
    GpuInfo& info = machine.gpus.emplace_back(model);
    info.pci_address = fmt::format("0000:{:x}0:00.0", i + 1);
    info.nearest_host = i / kGpusPerHost;
    for (std::size_t peer = 0; peer < parser::kBoardGpus; ++peer) {
      if (peer != i) info.links.push_back({gpu(peer), LinkKind::nvlink, 0, true, 0});
    }
  }
  machine.host_memory_kinds = {MemoryKind::pinned};
  return machine;
}

}  // namespace

KfdTopology board_topology(const parser::Board& board) {
  KfdTopology topology;
  for (std::uint64_t number = 0; number < kHosts; ++number) {
    topology.push_back({number, {{"simd_count", 0}, {"cpu_cores_count", 64}}, std::nullopt, kTiB, std::nullopt, {}});
  }
  for (std::uint64_t index = 0; index < parser::kBoardGpus; ++index) topology.push_back(gpu_node(board, index));
  return topology;
}

Topology board_machine(const parser::Board& board) {
  Topology machine = board.is_amd() ? kfd_machine(board_topology(board)) : nvidia_machine(board);
  machine.name = board.name;
  machine.gpu_memory_kinds.push_back(MemoryKind::managed);
  for (std::size_t i = 0; i < parser::kBoardGpus; ++i) {
    GpuInfo& info = machine.gpus[i];
    const PciStep shared{fmt::format("switch {}", i / board.gpus_per_switch)};
    info.pci_path = {shared, {info.pci_address}};
    const std::string address = fmt::format("0000:{:x}1:00.0", i + 1);
    machine.nics.push_back({"simulated",
                            address,
                            "RoCE",
                            1,
                            "",
                            kGiB,
                            info.nearest_host,
                            "",
                            fmt::format("{} Gb/sec", board.nic_gbit_per_s),
                            0,
                            {shared, {address}}});
  }
  choose_nics(machine);
  return machine;
}

const parser::Board* board_of(const GpuInfo& gpu) {
  return parser::hardware().find_board(parser::hardware().chip_named(gpu.model).board);
}

const parser::Board& default_board(bool is_amd) {
  return *std::ranges::find_if(parser::hardware().boards, [is_amd](const parser::Board& board) {
    return board.is_default && board.is_amd() == is_amd;
  });
}

}  // namespace xferlab::machine
