#include "fabric/chips.hpp"

#include <algorithm>
#include <array>

namespace xferlab {
namespace {

// docs/reference/fabric.md gives the source of each figure. One that has none is left at 0.
constexpr double kPcie5 = 55.5;
constexpr double kPcie4 = 27.5;

constexpr Rates instinct(double link, double duplex, double host, double hbm, double engine) {
  return {.xgmi_gb_per_s = link,
          .xgmi_duplex_gb_per_s = duplex,
          .pcie_gb_per_s = host,
          .hbm_gb_per_s = hbm,
          .engine_gb_per_s = engine};
}

/// From the rates of so many links together.
constexpr Rates nvidia(double links, double all, double duplex, double host, double hbm) {
  return {.nvlink_gb_per_s = all / links,
          .nvlink_duplex_gb_per_s = duplex / links,
          .pcie_gb_per_s = host,
          .hbm_gb_per_s = hbm};
}

/// The first that matches counts.
constexpr auto kChips = std::to_array<Chip>({
    {"MI300X", 304, 256 * kMiB, Wiring::mesh, 0, 14, instinct(48.65, 46.4, kPcie5, 4180, 61)},
    {"MI325X", 304, 256 * kMiB, Wiring::mesh, 0, 14, instinct(48.65, 46.4, kPcie5, 0, 61)},
    {"MI350X", 256, 256 * kMiB, Wiring::mesh, 0, 14, instinct(61, 56, kPcie5, 0, 61)},
    {"MI355X", 256, 256 * kMiB, Wiring::mesh, 0, 14, instinct(61, 56, kPcie5, 0, 61)},
    {"MI250", 104, 8 * kMiB, Wiring::some, 0, 3, instinct(38, 36, kPcie4, 0, 32)},
    {"MI210", 104, 8 * kMiB, Wiring::any, 0, 3, instinct(38, 36, kPcie4, 0, 32)},
    {"GB200", 148, 126 * kMiB, Wiring::switched, 18, 0, nvidia(18, 785, 771, 201, 6550)},
    {"GH200", 132, 60 * kMiB, Wiring::any, 0, 0, {}},
    {"B200", 148, 126 * kMiB, Wiring::switched, 18, 0, nvidia(18, 785, 771, kPcie5, 0)},
    {"H100 80GB HBM3", 132, 50 * kMiB, Wiring::switched, 18, 0, nvidia(18, 397.5, 392, kPcie5, 3090)},
    {"H200 NVL", 132, 50 * kMiB, Wiring::any, 0, 0, nvidia(18, 397.5, 392, kPcie5, 0)},
    {"H200", 132, 50 * kMiB, Wiring::switched, 18, 0, nvidia(18, 397.5, 392, kPcie5, 0)},
    {"H100", 114, 50 * kMiB, Wiring::any, 0, 0, nvidia(18, 397.5, 392, kPcie5, 0)},
    {"H800", 114, 50 * kMiB, Wiring::any, 0, 0, nvidia(18, 397.5, 392, kPcie5, 0)},
    {"A100-SXM", 108, 40 * kMiB, Wiring::switched, 12, 0, nvidia(12, 276, 0, kPcie4, 0)},
    {"A100", 108, 40 * kMiB, Wiring::any, 0, 0, nvidia(12, 276, 0, kPcie4, 0)},
    {"A800", 108, 40 * kMiB, Wiring::any, 0, 0, nvidia(12, 276, 0, kPcie4, 0)},
});

}  // namespace

const Chip& chip_of(const GpuInfo& gpu) {
  static constexpr Chip kUnknown{};
  const auto* found =
      std::ranges::find_if(kChips, [&gpu](const Chip& chip) { return gpu.model.find(chip.word) != std::string::npos; });
  const bool is_whole =
      found != kChips.end() && (gpu.compute_units == 0 || 4 * gpu.compute_units > 3 * found->compute_units);
  return is_whole && gpu.model.find("MIG") == std::string::npos ? *found : kUnknown;
}

bool is_joined_to_grace(const GpuInfo& gpu) {
  return std::ranges::any_of(std::array{"GH200", "GB200", "GB300"},
                             [&gpu](const char* word) { return gpu.model.find(word) != std::string::npos; });
}

double pcie_gb_per_s(const PciStep& step) {
  // Links before 3.0 are coded differently, and none after 5.0 has been published.
  if (step.gt_per_s < 8 || step.gt_per_s > 32) return 0;
  return (step.gt_per_s > 16 ? kPcie5 / 32 : kPcie4 / 16) * step.gt_per_s * static_cast<double>(step.lanes) / 16;
}

}  // namespace xferlab
