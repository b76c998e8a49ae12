#include "machine/boards.hpp"

#include <fmt/format.h>
#include "machine/kfd_gpus.hpp"
#include "machine/nic_places.hpp"
#include "model/module_table.hpp"

namespace xferlab {
namespace {

constexpr std::uint64_t kHosts = 2;
constexpr std::uint64_t kGpus = 8;
constexpr std::uint64_t kHostEngineMask = 0b11;

struct AmdChip {
  std::uint64_t version;
  std::uint64_t device_id;
  std::uint64_t compute_units;
  std::uint64_t xgmi_engines;
  std::uint64_t hive_size;
  Bytes memory;
};

AmdChip amd_chip(Board board) {
  if (board == Board::mi210) return {90010, 0x740F, 104, 3, 4, 64 * kGiB};
  if (board == Board::mi250) return {90010, 0x740C, 104, 3, 8, 64 * kGiB};
  if (board == Board::mi355x) return {90500, 0x75A3, 256, 14, 8, 288 * kGiB};
  return {90402, 0x74A1, 304, 14, 8, 192 * kGiB};
}

/// The xGMI links between the dies of four MI250s, as in a node of Frontier.
std::uint64_t mi250_lanes(std::uint64_t a, std::uint64_t b) {
  constexpr std::array<std::string_view, kGpus> kLanes{"04100020", "40010100", "10042000", "01400001",
                                                       "00200410", "01004001", "20001004", "00010140"};
  return static_cast<std::uint64_t>(kLanes.at(a).at(b) - '0');
}

KfdNode gpu_node(const AmdChip& chip, std::uint64_t index) {
  KfdNode node;
  node.number = kHosts + index;
  node.memory_bytes = chip.memory;
  node.module_id = index;
  node.properties = {{"simd_count", 4 * chip.compute_units},       {"simd_per_cu", 4},
                     {"gfx_target_version", chip.version},         {"device_id", chip.device_id},
                     {"location_id", (index + 1) << 12U},          {"drm_render_minor", 128 + index},
                     {"hive_id", 1 + index / chip.hive_size},      {"num_sdma_engines", 2},
                     {"num_sdma_xgmi_engines", chip.xgmi_engines}, {"num_sdma_queues_per_engine", 8}};
  node.links.push_back({index / (kGpus / kHosts), kKfdPcieLink, kHostEngineMask});
  const std::uint64_t xgmi_pool = ((std::uint64_t{1} << chip.xgmi_engines) - 1) << 2U;
  for (std::uint64_t peer = 0; peer < kGpus; ++peer) {
    if (peer == index) continue;
    const std::uint64_t mask =
        chip.xgmi_engines > 3 ? std::uint64_t{1} << kEngineByModule.at(index).at(peer) : xgmi_pool;
    const std::uint64_t lanes = chip.device_id == amd_chip(Board::mi250).device_id ? mi250_lanes(index, peer) : 1;
    const bool same_hive = peer / chip.hive_size == index / chip.hive_size;
    node.links.push_back(
        same_hive ? KfdLink{kHosts + peer, kKfdXgmiLink, mask, 0, false, lanes != 0 ? 15U : 30U, lanes * 50'000}
                  : KfdLink{kHosts + peer, kKfdPcieLink, kHostEngineMask, 0, true});
  }
  return node;
}

Topology nvidia_machine(Board board) {
  GpuInfo model;
  std::tie(model.model, model.arch, model.compute_units, model.switch_links, model.available_bytes) =
      board == Board::a100 ? std::tuple("NVIDIA A100-SXM4-80GB", "sm_80", 108U, 12U, 80 * kGiB)
                           : std::tuple("NVIDIA H100 80GB HBM3", "sm_90", 132U, 18U, 80 * kGiB);
  if (board == Board::b200)
    std::tie(model.model, model.arch, model.compute_units, model.available_bytes) =
        std::tuple("NVIDIA B200", "sm_100", 148U, 180 * kGiB);
  Topology machine;
  for (std::size_t i = 0; i < kHosts; ++i) machine.hosts.push_back({i, 64, kTiB, {}});
  for (std::size_t i = 0; i < kGpus; ++i) {
    GpuInfo& info = machine.gpus.emplace_back(model);
    info.pci_address = fmt::format("0000:{:x}0:00.0", i + 1);
    info.nearest_host = i / (kGpus / kHosts);
    for (std::size_t peer = 0; peer < kGpus; ++peer) {
      if (peer != i) info.links.push_back({gpu(peer), LinkKind::nvlink, 0, true, 0});
    }
  }
  machine.host_memory_kinds = {MemoryKind::pinned};
  return machine;
}

}  // namespace

KfdTopology board_topology(Board board) {
  KfdTopology topology;
  for (std::uint64_t number = 0; number < kHosts; ++number) {
    topology.push_back({number, {{"simd_count", 0}, {"cpu_cores_count", 64}}, std::nullopt, kTiB, std::nullopt, {}});
  }
  for (std::uint64_t index = 0; index < kGpus; ++index) topology.push_back(gpu_node(amd_chip(board), index));
  return topology;
}

Topology board_machine(Board board) {
  Topology machine = board >= Board::a100 ? nvidia_machine(board) : kfd_machine(board_topology(board));
  machine.name = name_of(board);
  machine.gpu_memory_kinds.push_back(MemoryKind::managed);
  const bool is_pcie4 = board == Board::a100 || board == Board::mi210 || board == Board::mi250;
  for (std::size_t i = 0; i < kGpus; ++i) {
    GpuInfo& info = machine.gpus[i];
    const PciStep shared{fmt::format("switch {}", board == Board::a100 ? i / 2 : i)};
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
                            is_pcie4 ? "200 Gb/sec" : "400 Gb/sec",
                            0,
                            {shared, {address}}});
  }
  choose_nics(machine);
  return machine;
}

std::optional<std::string> grace_model(Board board) {
  if (board == Board::h100) return "NVIDIA GH200";
  return board == Board::b200 ? std::optional<std::string>("NVIDIA GB200") : std::nullopt;
}

std::optional<Board> board_of(const GpuInfo& gpu) {
  using enum Board;
  for (const auto& [word, board] : {std::pair("MI300X", mi300x),
                                    {"MI325X", mi300x},
                                    {"MI35", mi355x},
                                    {"MI210", mi210},
                                    {"MI250", mi250},
                                    {"A100", a100},
                                    {"A800", a100},
                                    {"H100", h100},
                                    {"H200", h100},
                                    {"H800", h100},
                                    {"B200", b200}}) {
    if (gpu.model.find(word) != std::string::npos) return board;
  }
  return std::nullopt;
}

}  // namespace xferlab
