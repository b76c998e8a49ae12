// `a2a` and `a2asweep`: every pair of GPUs at once.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/text.hpp"
#include "interop/transferbench/modes.hpp"
#include "interop/transferbench/output.hpp"
#include "interop/transferbench/rates.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::interop::dropin::tb {
namespace {

/// The pairs, and what each one's transfer reads and writes.
struct Mesh {
  std::vector<Memory> gpus;
  std::vector<std::vector<Memory>> targets;  // of each GPU
  std::size_t reads = 1;
  std::size_t writes = 1;
  bool pulls = false;

  /// Every source, and every destination but the first, is on the sender.
  [[nodiscard]] Move move(const Memory& from, const Memory& to, char executor) const {
    std::vector<Memory> destinations(writes, from);
    if (writes != 0) destinations.front() = to;
    return {std::vector<Memory>(reads, from), executor, (pulls ? to : from).device.index, destinations};
  }

  /// Whether every GPU has as many targets.
  [[nodiscard]] bool is_even() const {
    return std::ranges::all_of(targets, [this](const auto& own) { return own.size() == targets.front().size(); });
  }

  void add_pairs(Test& test, char executor, std::size_t workers, const Topology& topology) const {
    for (const Memory& from : gpus) {
      for (const Memory& to : targets[from.device.index])
        add_transfer(test, move(from, to, executor), topology, workers);
    }
  }
};

void read_mode(Variables& variables, Mesh& mesh) {
  constexpr std::size_t kMostEnds = 8;
  const Node mode = variables.take("A2A_MODE").value_or(Node::scalar("0"));
  if (const auto counts = split(mode.text, ':'); counts.size() == 2) {
    mesh.reads = parser::read_count(Node::scalar(std::string(counts.front()), mode.where), 0, kMostEnds);
    mesh.writes =
        parser::read_count(Node::scalar(std::string(counts.back()), mode.where), mesh.reads == 0 ? 1 : 0, kMostEnds);
  } else {
    const std::size_t number = parser::read_count(mode, 0, 2);
    mesh.reads = number == 2 ? 0 : 1;
    mesh.writes = number == 1 ? 0 : 1;
  }
  variables.show({"A2A_MODE", mode.text, "0 copies, 1 reads, 2 writes, and S:D has so many sources and destinations"});
}

/// Uncached unless the user says otherwise, or the GPUs have no such memory.
char read_mesh_memory(Request& request) {
  constexpr std::size_t kUncached = 2;
  std::size_t usual = std::ranges::count(request.topology->gpu_memory_kinds, MemoryKind::uncached) != 0 ? kUncached : 0;
  if (parser::variable("MEM_TYPE")) {
    request.variables.decline("USE_FINE_GRAIN", "beside MEM_TYPE");
  } else if (const auto old_name = request.variables.take("USE_FINE_GRAIN")) {
    usual = parser::read_count(*old_name, 0) == 0 ? 0 : kUncached;
  }
  return read_gpu_memory(request, "MEM_TYPE", usual);
}

/// TransferBench counts hops on AMD only.
bool is_one_hop(const GpuInfo& from, Device to) {
  const Link* link = from.link_to(to);
  return !from.is_amd() || (link != nullptr && link->kind == LinkKind::xgmi && !link->relayed);
}

Mesh read_mesh(Request& request) {
  Variables& variables = request.variables;
  variables.decline("USE_SINGLE_STREAM", "on " + request.name + ", which always has one kernel for each GPU");
  Mesh mesh;
  mesh.gpus = read_gpus(request, read_mesh_memory(request));
  mesh.pulls = variables.flag("USE_REMOTE_READ", false, "1 has the destination work, and 0 the source");
  read_mode(variables, mesh);
  const bool direct = variables.flag("A2A_DIRECT", true, "1 leaves out AMD GPUs that no xGMI link joins");
  const bool local = variables.flag("A2A_LOCAL", false, "1 adds each GPU's copy to itself");
  std::size_t pairs = 0;
  std::size_t indirect = 0;
  for (const Memory& from : mesh.gpus) {
    auto& targets = mesh.targets.emplace_back();
    for (const Memory& to : mesh.gpus) {
      const bool is_self = from.device == to.device;
      if (!is_self && direct && !is_one_hop(request.topology->gpu_info(from.device), to.device)) {
        ++indirect;
      } else if (local || !is_self) {
        targets.push_back(to);
      }
    }
    pairs += targets.size();
  }
  if (pairs == 0) {
    throw RunError(fmt::format("{} has no pair to measure among {}; see A2A_DIRECT and A2A_LOCAL", request.name,
                               counted(mesh.gpus.size(), "GPU")));
  }
  if (indirect != 0)
    variables.warn(fmt::format("A2A_DIRECT leaves out {} with no direct link", counted(indirect, "pair")));
  return mesh;
}

using Cells = std::vector<std::vector<std::string>>;

/// The first and last rows have rules of their own. `walls` are the columns that have a border on their left.
std::string boxed(const Cells& cells, const std::vector<std::size_t>& walls, const Layout& layout) {
  std::vector<std::size_t> widths(cells.front().size());
  for (const auto& row : cells) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  const bool drawn = layout.borders && !layout.csv;
  const auto joint = [&](std::size_t column, std::string_view wall, std::string_view gap) {
    return drawn && std::ranges::count(walls, column) != 0 ? wall : gap;
  };
  const auto rule = [&](std::string_view left, std::string_view wall, std::string_view right) {
    std::string line(left);
    for (std::size_t i = 0; i < widths.size(); ++i)
      line += fmt::format("{}{:-<{}}", i == 0 ? "" : joint(i, wall, "-"), "", widths[i]);
    return drawn ? fmt::format("{}{}\n", line, right) : "";
  };
  std::string text = rule("┌", "┬", "┐");
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (row == 1 || row + 1 == cells.size()) text += rule("├", "┼", "┤");
    text += drawn ? "│" : "";
    for (std::size_t i = 0; i < widths.size(); ++i)
      text +=
          fmt::format("{}{:>{}} ", i == 0 ? "" : joint(i, "│", layout.csv ? "," : " "), cells[row][i], widths[i] - 1);
    text += drawn ? "│\n" : "\n";
  }
  return text + rule("└", "┴", "┘");
}

/// A row for each sender, with nothing where it has no transfer. Any ring of NICs is the last column.
std::vector<std::vector<std::optional<double>>> rate_matrix(const CaseResult& result, const Mesh& mesh, bool has_ring) {
  std::vector<std::vector<std::optional<double>>> rates(mesh.gpus.size());
  auto transfer = result.transfers.begin();
  for (std::size_t from = 0; from < rates.size(); ++from) {
    rates[from].resize(mesh.gpus.size());
    for (const Memory& to : mesh.targets[from]) rates[from][to.device.index] = transfer_rate(*transfer++);
  }
  for (auto& row : rates) {
    if (has_ring) row.emplace_back(transfer_rate(*transfer++));
  }
  return rates;
}

std::string matrix_text(const CaseResult& result, const Mesh& mesh, bool has_ring, const Layout& layout) {
  const auto cell = [](const std::optional<double>& rate) { return rate ? fmt::format("{:.2f}", *rate) : "N/A"; };
  Cells cells{{"SRC\\DST"}};
  for (const Memory& to : mesh.gpus) cells.front().push_back(to.label());
  if (has_ring) cells.front().emplace_back("NIC");
  cells.front().insert(cells.front().end(), {"STotal", "Actual"});
  std::vector<std::optional<double>> totals(cells.front().size() - 1);
  for (auto row : rate_matrix(result, mesh, has_ring)) {
    std::vector<double> sent;
    for (const auto& rate : row) {
      if (rate) sent.push_back(*rate);
    }
    // A sender is done when its slowest transfer is, so that one sets its actual rate.
    if (!sent.empty())
      row.insert(row.end(), {std::accumulate(sent.begin(), sent.end(), 0.0),
                             std::ranges::min(sent) * static_cast<double>(sent.size())});
    row.resize(totals.size());
    cells.push_back({mesh.gpus[cells.size() - 1].label()});
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto& rate = row[i];
      cells.back().push_back(cell(rate));
      if (rate) totals[i] = totals[i].value_or(0) + *rate;
    }
  }
  cells.push_back({"RTotal"});
  std::ranges::transform(totals, std::back_inserter(cells.back()), cell);
  const double sum = totals[totals.size() - 2].value_or(0);
  return boxed(cells, {1, mesh.gpus.size() + 1, totals.size() - 1, totals.size()}, layout) +
         fmt::format(
             "\nAverage   bandwidth (GPU Timed): {:8.3f} GB/s\nAggregate bandwidth (GPU Timed): {:8.3f} GB/s\n"
             "Aggregate bandwidth (CPU Timed): {:8.3f} GB/s\n",
             sum / static_cast<double>(result.transfers.size()), sum, aggregate_rate(result));
}

class MeshSweep {
 public:
  explicit MeshSweep(Request& request) : mesh_(read_mesh(request)), size_(request.size) {
    Variables& variables = request.variables;
    const bool has_old_name = parser::variable("NUM_CUS") && !parser::variable("NUM_SUB_EXECS");
    blocks_ = variables.counts(has_old_name ? "NUM_CUS" : "NUM_SUB_EXECS", {4, 8, 12, 16, 24, 32}, kMostBlocks);
    threads_ = variables.counts("BLOCKSIZES", {256}, 1024);
    if (std::ranges::any_of(threads_, [](std::size_t threads) { return threads % 64 != 0; }))
      throw InputError("each of BLOCKSIZES is a multiple of 64");
    unrolls_ = variables.counts("UNROLLS", {1, 2, 4, 8}, 1024);
    if (std::erase_if(unrolls_, [](std::size_t unroll) { return unroll > 8 || !std::has_single_bit(unroll); }) != 0)
      variables.warn("xferlab's kernels unroll by 1, 2, 4 or 8, so the rest of UNROLLS is left out");
    if (unrolls_.empty()) throw InputError("UNROLLS needs one of 1, 2, 4 and 8, by which xferlab's kernels unroll");
    variables.show_list("NUM_SUB_EXECS", blocks_);
    variables.show_list("BLOCKSIZES", threads_);
    variables.show_list("UNROLLS", unrolls_);
    only_slowest_ = variables.flag("SHOW_MIN_ONLY", true, "1 shows the slowest GPU, and 0 also the fastest");
    verbose_ = variables.flag("VERBOSE", false, "1 adds every transfer's figures");
    if (verbose_) read_sample_rows(request);
    layout_ = request.layout;
    sprays_ = variables.flag("USE_SPRAY", false, "1 gives a GPU one transfer to all its targets");
    if (!sprays_) return;
    spread_ = mesh_.targets.front().size();
    if (mesh_.writes > 1) throw InputError("USE_SPRAY cannot go with several destinations in A2A_MODE");
    if (!mesh_.is_even()) throw InputError("USE_SPRAY needs every GPU to have as many targets as the others");
  }

  [[nodiscard]] Test test(const Topology& topology) const {
    Test test = named_test("a2asweep");
    if (sprays_) {
      for (const Memory& from : mesh_.gpus) add_transfer(test, spray(from), topology);
    } else {
      mesh_.add_pairs(test, 'G', 0, topology);
    }
    std::vector<std::size_t> workers = blocks_;
    for (std::size_t& count : workers) count *= spread_;
    set_key(test, parser::assign_option("threads", {threads_.begin(), threads_.end()}));
    set_key(test, parser::assign_each(&Method::workers, workers));
    set_key(test, parser::assign_option("unroll", {unrolls_.begin(), unrolls_.end()}));
    // A run then takes as long as the slowest GPU, which the GPU's clock can tell where it cannot tell each transfer.
    if (only_slowest_ && !verbose_ && mesh_.is_even()) set_key(test, parser::assign(&Measurement::per_transfer, false));
    return test;
  }

  [[nodiscard]] Figures figures() const { return verbose_ ? Figures::transfers_and_aggregate : Figures::transfers; }

  [[nodiscard]] std::string grids(const std::vector<CaseResult>& cases) const {
    std::string text;
    std::size_t tables = 0;
    for (const std::size_t threads : threads_) {
      text += fmt::format("Blocksize: {}\n#CUs\\Unroll", threads);
      for (const std::size_t unroll : unrolls_) {
        text += fmt::format("{} {}(Min) ", layout_.separator(), unroll);
        if (!only_slowest_) text += fmt::format("{} {}(Max) ", layout_.separator(), unroll);
      }
      std::string details;
      for (const std::size_t blocks : blocks_) {
        text += fmt::format("\n   {:5}   ", blocks);
        for (const std::size_t unroll : unrolls_) {
          const CaseResult* result = measured_case(cases, "a2asweep",
                                                   {{"threads", std::uint64_t{threads}},
                                                    {"workers", std::uint64_t{blocks * spread_}},
                                                    {"unroll", std::uint64_t{unroll}}});
          text += cell(result);
          if (!verbose_ || result == nullptr) continue;
          details += fmt::format("CUs: {} Unroll {}\nTest {}:\n{}", blocks, unroll, ++tables,
                                 transferbench_table(*result, layout_));
        }
      }
      text += '\n' + details;
    }
    return text;
  }

 private:
  /// The sum of a source for each target goes to all of them.
  [[nodiscard]] Move spray(const Memory& from) const {
    Move move{{}, 'G', from.device.index, {}};
    for (const Memory& to : mesh_.targets[from.device.index]) {
      move.from.insert(move.from.end(), mesh_.reads, mesh_.pulls ? to : from);
      if (mesh_.writes != 0) move.to.push_back(to);
    }
    return move;
  }

  [[nodiscard]] std::string cell(const CaseResult* result) const {
    std::array figures{std::string(kNoFigure), std::string(kNoFigure)};
    if (result != nullptr && result->transfers.empty()) {
      figures[0] = fmt::format("{:.2f}", run_rate(*result, size_ * mesh_.targets.front().size()));
    } else if (result != nullptr) {
      const auto [slowest, fastest] = std::ranges::minmax(executor_rates(*result));
      const auto spread = static_cast<double>(spread_);
      figures = {fmt::format("{:.2f}", slowest * spread), fmt::format("{:.2f}", fastest * spread)};
    }
    const std::string text = fmt::format("{}{:>7} ", layout_.separator(), figures[0]);
    return only_slowest_ ? text : fmt::format("{}{}{:>7} ", text, layout_.separator(), figures[1]);
  }

  Mesh mesh_;
  Bytes size_;
  Layout layout_;
  std::vector<std::size_t> blocks_;
  std::vector<std::size_t> threads_;
  std::vector<std::size_t> unrolls_;
  bool only_slowest_ = true;
  bool verbose_ = false;
  bool sprays_ = false;
  std::size_t spread_ = 1;  // the targets of one transfer
};

}  // namespace

Benchmark all_to_all(Request& request) {
  Variables& variables = request.variables;
  const Mesh mesh = read_mesh(request);
  const bool by_dma = variables.flag("USE_DMA_EXEC", false, "1 has copy engines work, and 0 a kernel");
  const std::size_t workers = variables.count("NUM_SUB_EXEC", 8, 1, kMostBlocks, "blocks of each transfer");
  const std::size_t queue_pairs =
      variables.count("NUM_QUEUE_PAIRS", 0, 0, kMostBlocks, "above 0, NICs add a ring with so many");
  const bool details = variables.flag("SHOW_DETAILS", false, "1 adds every transfer's figures");
  if (details) read_sample_rows(request);
  if (by_dma && (mesh.reads != 1 || mesh.writes != 1))
    throw InputError("USE_DMA_EXEC only copies, so it needs A2A_MODE=0");

  std::vector tests{named_test("a2a")};
  mesh.add_pairs(tests.front(), by_dma ? 'D' : 'G', workers, *request.topology);
  for (std::size_t from = 0; queue_pairs != 0 && from < mesh.gpus.size(); ++from) {
    const Memory& next = mesh.gpus[(from + 1) % mesh.gpus.size()];
    add_transfer(tests.front(), {{mesh.gpus[from]}, 'N', from, {next}}, *request.topology, queue_pairs);
  }
  shape_kernels(tests, request, 2);

  const std::string title = fmt::format(
      "GPU-{0} All-To-All benchmark:\n{1}\n[{2} bytes per Transfer] [{0}:{3}] [{4} Read(s) {5} Write(s)] [NIC "
      "QueuePairs:{6}]\n",
      by_dma ? "DMA" : "GFX", std::string(30, '='), request.size, workers, mesh.reads, mesh.writes, queue_pairs);
  return preset_errand(std::move(tests), request, Figures::transfers_and_aggregate,
                       [=, layout = request.layout](const Results& results) {
                         if (!is_complete(results)) return Reply{title};
                         const CaseResult result = join_clocks(results.cases).front();
                         const std::string table =
                             details ? "Test 1:\n" + transferbench_table(result, layout) + '\n' : "";
                         return Reply{title + table + matrix_text(result, mesh, queue_pairs != 0, layout)};
                       });
}

Benchmark all_to_all_sweep(Request& request) {
  const MeshSweep sweep(request);
  std::vector tests{sweep.test(*request.topology)};
  shape_kernels(tests, request);
  const std::string title = fmt::format(
      "GPU-GFX All-To-All Sweep benchmark:\n{}\n- GB/s that one GPU moves, with {} bytes in each transfer\n",
      std::string(26, '='), request.size);
  return preset_errand(std::move(tests), request, sweep.figures(), [=](const Results& results) {
    return Reply{title +
                 sweep.grids(sweep.figures() == Figures::transfers ? results.cases : join_clocks(results.cases))};
  });
}

}  // namespace xferlab::interop::dropin::tb
