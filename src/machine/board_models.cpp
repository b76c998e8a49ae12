#include <algorithm>

#include "fabric/chips.hpp"
#include "machine/boards.hpp"

namespace xferlab {
namespace {

// docs/reference/simulation.md gives the source of each figure.

using Figures = std::initializer_list<std::pair<Cost, double>>;

/// Fitted to DMA-Latte's tables for MI300X.
constexpr Figures kPacketFigures{
    {&Costs::broadcast_load, 3.15}, {&Costs::packet_us, 0.0326}, {&Costs::doorbell_us, 0.517},
    {&Costs::fetch_us, 2.24},       {&Costs::poll_us, 1.81},     {&Costs::issue_us, 0.238},
    {&Costs::latency_us, 1.94},     {&Costs::signal_us, 2.54},   {&Costs::host_line_us, 0.103}};

/// Fitted to mori's figures for MI355X.
constexpr Figures kPutFigures{{&Costs::put_us, 1.0}, {&Costs::put_fetch_us, 0.85}};

/// Fitted by `calibrate` on an H100.
constexpr Figures kRuntimeFigures{
    {&Costs::call_us, 2.28},           {&Costs::local_call_us, 4.39},     {&Costs::batch_entry_us, 0.483},
    {&Costs::stream_call_us, 2.12},    {&Costs::dispatch_us, 1.17},       {&Costs::stream_op_us, 0.716},
    {&Costs::stream_latency_us, 1.72}, {&Costs::upload_us, 2.73},         {&Costs::copy_us, 1.76},
    {&Costs::batch_copy_us, 0.0078},   {&Costs::pageable_gb_per_s, 10.4}, {&Costs::launch_us, 5.91},
    {&Costs::kernel_start_us, 1.1},    {&Costs::kernel_signal_us, 0.826}, {&Costs::kernel_copy_us, 1.06},
    {&Costs::block_gb_per_s, 47.9},    {&Costs::thread_gb_per_s, 8.36},   {&Costs::thread_us, 0.389},
    {&Costs::graph_launch_us, 0.954},  {&Costs::graph_branch_us, 1.2},    {&Costs::graph_copy_us, 1.04}};

/// Published for HIP on an MI300X, in vllm-project/vllm#40549.
constexpr Figures kHipFigures{{&Costs::call_us, 5.47}, {&Costs::batch_entry_us, 2.56}, {&Costs::upload_us, 9.6}};

/// From nvbandwidth on a tray of GB200.
constexpr Figures kGb200Figures{
    {&Costs::pcie_duplex_gb_per_s, 164}, {&Costs::host_memory_gb_per_s, 364}, {&Costs::hbm_gb_per_s, 6550}};

/// From one user's report, NVIDIA/nvbandwidth#23.
constexpr Figures kGh200Guesses{
    {&Costs::pcie_gb_per_s, 346}, {&Costs::pcie_duplex_gb_per_s, 173}, {&Costs::host_memory_gb_per_s, 364}};

constexpr Figures kGuesses{
    {&Costs::store_us, 2.0},       {&Costs::store_gb_per_s, 0.008},      {&Costs::host_memory_gb_per_s, 300},
    {&Costs::socket_gb_per_s, 90}, {&Costs::socket_duplex_gb_per_s, 58}, {&Costs::post_us, 0.3},
    {&Costs::network_us, 4}};

constexpr Figures kLoadGuesses{{&Costs::gpu_load_us, 0.16},
                               {&Costs::peer_load_us, 0.8},
                               {&Costs::link_load_us, 1.21},
                               {&Costs::thread_load_us, 0.1},
                               {&Costs::socket_load_us, 0.08}};

class ModelMaker {
 public:
  explicit ModelMaker(const Rates& published) { static_cast<Rates&>(model.costs) = published; }
  ModelMaker(Simulation start, std::span<const Cost> keep) : model(std::move(start)), keep_(keep) {}

  void set(Figures figures, bool known) {
    for (const auto& [cost, value] : figures) {
      if (std::ranges::count(keep_, cost) != 0) continue;
      model.costs.*cost = value;
      std::erase(model.assumed, cost);
      if (!known) model.assumed.push_back(cost);
    }
  }

  Simulation model;

 private:
  std::span<const Cost> keep_;
};

}  // namespace

Simulation board_model(Board board) {
  using enum Board;
  ModelMaker maker(chip_of(board_machine(board).gpus.front()).rates);
  maker.set(kGuesses, false);
  maker.set(kLoadGuesses, false);
  maker.set(kPacketFigures, board == mi300x);
  maker.set(kPutFigures, board == mi355x);
  maker.set(kRuntimeFigures, board == h100);
  maker.set({{&Costs::pcie_duplex_gb_per_s, maker.model.costs.pcie_gb_per_s > 30 ? 46.4 : 23}}, false);
  if (board < a100) maker.set({{&Costs::block_gb_per_s, 20}}, false);
  if (board < a100) maker.set(kHipFigures, board == mi300x);
  if (board == mi355x) maker.set({{&Costs::issue_us, 2.0}, {&Costs::latency_us, 0.35}, {&Costs::signal_us, 1.8}}, true);
  if (board == h100) maker.set({{&Costs::host_memory_gb_per_s, 180}, {&Costs::host_line_us, 0.147}}, true);
  for (const auto& [own, hbm] : {std::pair(mi355x, 6300.0), {mi210, 1230}, {mi250, 1230}, {a100, 1750}, {b200, 6550}}) {
    if (own == board) maker.set({{&Costs::hbm_gb_per_s, hbm}}, false);
  }
  return maker.model;
}

void join_to_grace(Simulation& model, Board board, std::span<const Cost> keep) {
  ModelMaker maker(std::move(model), keep);
  GpuInfo joined;
  joined.model = grace_model(board).value_or("");
  if (const double link = chip_of(joined).rates.pcie_gb_per_s; link != 0) {
    maker.set({{&Costs::pcie_gb_per_s, link}}, true);
    maker.set(kGb200Figures, true);
  } else {
    maker.set(kGh200Guesses, false);
  }
  model = std::move(maker.model);
}

}  // namespace xferlab
