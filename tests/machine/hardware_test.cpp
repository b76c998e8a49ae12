#include "parser/hardware.hpp"

#include "machine/boards.hpp"
#include "machine/fabric/chips.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// The error in the hardware file, once the first `old_text` in it is replaced.
std::string hardware_error(std::string_view old_text, std::string_view new_text) {
  std::string text(hardware_text());
  text.replace(text.find(old_text), old_text.size(), new_text);
  return error_of([&text] { read_hardware(make_source("hardware.yaml", text)); });
}

/// Those that a simulation of this machine divides by.
std::vector<Cost> needed_rates(const Board& board) {
  std::vector<Cost> rates{&Costs::pcie_gb_per_s, &Costs::hbm_gb_per_s};
  rates.push_back(board.is_amd() ? &Costs::xgmi_gb_per_s : &Costs::nvlink_gb_per_s);
  if (board.is_amd()) rates.push_back(&Costs::engine_gb_per_s);
  return rates;
}

}  // namespace

TEST_CASE("every chip's figures fit together") {
  for (const Chip& chip : hardware().chips) {
    INFO(chip.name);
    const Rates& rates = chip.rates;
    CHECK((chip.board.empty() || hardware().find_board(chip.board) != nullptr));
    CHECK(rates.xgmi_duplex_gb_per_s <= rates.xgmi_gb_per_s);
    CHECK(rates.nvlink_duplex_gb_per_s <= rates.nvlink_gb_per_s);
    CHECK((rates.xgmi_gb_per_s == 0 || rates.nvlink_gb_per_s == 0));
    // Otherwise a partition, or a copy that stays in the cache, would get the whole GPU's bound.
    CHECK((chip.compute_units != 0 || rates.pcie_gb_per_s + rates.hbm_gb_per_s + rates.engine_gb_per_s == 0));
    CHECK((chip.cache_bytes != 0 || rates.hbm_gb_per_s == 0));
  }
}

TEST_CASE("every board makes a machine of its own GPU, with fast links and their rates") {
  for (const Board& board : hardware().boards) {
    INFO(board.name);
    const Topology machine = board_machine(board);
    for (const GpuInfo& info : machine.gpus) {
      CHECK(info.model == board.gpu.model);
      CHECK(board_of(info) == &board);
      CHECK(info.compute_units != 0);
      CHECK(info.is_amd() == board.is_amd());
      CHECK((board.is_amd() ? info.copy_engines.xgmi_engines : info.switch_links) != 0);
      CHECK(std::ranges::any_of(info.links, &Link::is_fast));
    }
    const Costs costs = board_model(board).costs;
    for (const Cost rate : needed_rates(board)) CHECK(costs.*rate > 0);
    CHECK(costs.pcie_duplex_gb_per_s <= costs.pcie_gb_per_s);
    const std::string beside_grace = board.grace.value_or(decltype(board.grace)::value_type{}).model;
    CHECK((!board.grace || hardware().chip_named(beside_grace).grace));
    const PairTable lanes = board.xgmi_lanes.value_or(PairTable{});
    for (std::size_t a = 0; a < kBoardGpus; ++a) {
      for (std::size_t b = 0; b < a; ++b) CHECK(lanes.at(a).at(b) == lanes.at(b).at(a));
    }
  }
}

TEST_CASE("each vendor has one default board") {
  const bool amd = GENERATE(true, false);
  CHECK(std::ranges::count_if(hardware().boards,
                              [amd](const Board& board) { return board.is_default && board.is_amd() == amd; }) == 1);
}

TEST_CASE("GPUs are matched to chips by the names that runtimes give them") {
  const auto matched = [](const char* model, std::size_t compute_units) {
    GpuInfo info;
    info.model = model;
    info.compute_units = compute_units;
    return chip_of(info).name;
  };
  CHECK(matched("NVIDIA GH200 480GB", 132) == "GH200");
  CHECK(matched("NVIDIA H200", 132) == "H200");
  CHECK(matched("NVIDIA H20-3e", 78) == "H20");
  CHECK(matched("NVIDIA GB300", 152) == "GB300");
  CHECK(matched("NVIDIA H100 PCIe", 114) == "H100");
  CHECK(matched("AMD Instinct MI300X VF", 304) == "MI300X");
  CHECK(matched("AMD Instinct MI300X", 38).empty());
  CHECK(matched("NVIDIA H100 80GB HBM3 MIG 7g.80gb", 132).empty());
  CHECK(matched("NVIDIA RTX A1000", 18).empty());
}

TEST_CASE("a guest's PCI id names the same chip as the host's") {
  for (const auto& [host_id, guest_id] :
       {std::pair(0x74A1U, 0x74B5U), {0x74A9U, 0x74BDU}, {0x75A0U, 0x75B0U}, {0x75A3U, 0x75B3U}}) {
    CHECK(hardware().chip_with_id(guest_id).rates.xgmi_gb_per_s > 0);
    CHECK(hardware().chip_with_id(guest_id).name == hardware().chip_with_id(host_id).name);
  }
}

TEST_CASE("entries of the hardware file that contradict each other are refused") {
  CHECK_CONTAINS(hardware_error("name: H800", "name: H100 NVL"), "H100 NVL must come before H100");
  CHECK_CONTAINS(hardware_error("[0x7408]", "[0x740F]"), "0x740F is already the id of MI210");
  CHECK_CONTAINS(hardware_error("name: b200", "name: h100"), "there is already a board named h100");
  CHECK_CONTAINS(hardware_error("gpu: NVIDIA B200", "gpu: NVIDIA X1"), "no chip matches 'NVIDIA X1'");
  CHECK_CONTAINS(hardware_error("hbm_gb_per_s: 4180", "call_us: 4"), "a chip has only rates");
  CHECK_CONTAINS(hardware_error("[0, 4, 1, 0, 0, 0, 2, 0]", "[0, 4]"), "expected 8 rows of 8 numbers");
}

}  // namespace xferlab::testing
