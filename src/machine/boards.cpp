#include "machine/boards.hpp"

#include "model/module_table.hpp"

namespace xferlab {
namespace {

constexpr std::uint64_t kHosts = 2;
constexpr std::uint64_t kGpus = 8;
constexpr std::uint64_t kHostEngineMask = 0b11;

struct Chip {
  std::uint64_t version;
  std::uint64_t device_id;
  std::uint64_t compute_units;
  std::uint64_t xgmi_engines;
  std::uint64_t hive_size;
  Bytes memory;
};

Chip chip_of(Board board) {
  if (board == Board::mi210) return {90010, 0x740F, 104, 3, 4, 64 * kGiB};
  if (board == Board::mi355x) return {90500, 0x75A3, 256, 14, 8, 288 * kGiB};
  return {90402, 0x74A1, 304, 14, 8, 192 * kGiB};
}

KfdNode gpu_node(const Chip& chip, std::uint64_t index) {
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
        chip.hive_size == kGpus ? std::uint64_t{1} << kEngineByModule.at(index).at(peer) : xgmi_pool;
    const bool same_hive = peer / chip.hive_size == index / chip.hive_size;
    node.links.push_back(same_hive ? KfdLink{kHosts + peer, kKfdXgmiLink, mask}
                                   : KfdLink{kHosts + peer, kKfdPcieLink, kHostEngineMask, 0, true});
  }
  return node;
}

}  // namespace

KfdTopology board_topology(Board board) {
  KfdTopology topology;
  for (std::uint64_t number = 0; number < kHosts; ++number) {
    topology.push_back({number, {{"simd_count", 0}, {"cpu_cores_count", 64}}, std::nullopt, kTiB, std::nullopt, {}});
  }
  for (std::uint64_t index = 0; index < kGpus; ++index) topology.push_back(gpu_node(chip_of(board), index));
  return topology;
}

Costs board_costs(Board board) {
  // docs/simulation.md gives the source of each figure.
  Costs costs{.xgmi_gb_per_s = 48.65,
              .xgmi_duplex_gb_per_s = 46.4,
              .pcie_gb_per_s = 55.5,
              .pcie_duplex_gb_per_s = 46.4,
              .hbm_gb_per_s = 4180,
              .engine_gb_per_s = 61,
              .broadcast_load = 3.15,
              .packet_us = 0.0326,
              .doorbell_us = 0.517,
              .fetch_us = 2.24,
              .poll_us = 1.81,
              .issue_us = 0.238,
              .latency_us = 1.94,
              .signal_us = 2.54,
              .host_line_us = 0.103,
              .put_us = 1.0,
              .put_fetch_us = 0.85,
              .store_us = 2.0,
              .store_gb_per_s = 0.008};
  if (board == Board::mi355x) {
    costs.xgmi_gb_per_s = 61;
    costs.xgmi_duplex_gb_per_s = 56;
    costs.hbm_gb_per_s = 6300;
    costs.issue_us = 2.0;
    costs.latency_us = 0.35;
    costs.signal_us = 1.8;
  } else if (board == Board::mi210) {
    costs.xgmi_gb_per_s = 38;
    costs.xgmi_duplex_gb_per_s = 36;
    costs.pcie_gb_per_s = 27.5;
    costs.pcie_duplex_gb_per_s = 23;
    costs.hbm_gb_per_s = 1230;
    costs.engine_gb_per_s = 32;
  }
  return costs;
}

}  // namespace xferlab
