#include "executor/engines/gpu/kernel_shape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "executor/engines/gpu/launch_options.hpp"
#include "executor/engines/gpu/opposite_queues.hpp"
#include "executor/engines/gpu/runs.hpp"
#include "model/engine_rules.hpp"

namespace xferlab::executor {
namespace {

constexpr Bytes kManyWaves = 64 * kMiB;

struct Demand {
  bool waits = false;
  bool leaves_device = false;
  bool sums = false;
  bool short_rows = false;
  bool narrow_rows = false;  // that are not whole vectors
  bool runs = false;         // a gather, or a strided copy

  Bytes bytes = 0;
  bool reads = false;            // every block then adds to one checksum, which a large grid would queue up on
  std::size_t chosen_lanes = 0;  // over the queues that give `workers`
  std::size_t free_queues = 0;   // that do not
};

Demand survey(const Program& program, std::span<const QueueId> queues) {
  Demand demand;
  for (const QueueId id : queues) {
    const Queue& queue = program.queues[id];
    demand.chosen_lanes += queue.workers.value_or(0);
    demand.free_queues += queue.workers ? 0U : 1U;
    const auto remote = [&](const Span& span) { return program.place_of(span).device != queue.device; };

    for (std::span<const Command> rest = queue.commands; !rest.empty() && !demand.runs; rest = rest.subspan(1))
      demand.runs = rest.front().shape || gather_length(rest) > 1;
    for (const auto& command : queue.commands) {
      demand.bytes += command.bytes;
      demand.waits = demand.waits || command.op == Op::wait || command.op == Op::receive ||
                     (command.op == Op::barrier && queue.workers != 1);
      if (const auto& rows = command.shape) {
        demand.short_rows = demand.short_rows || rows->width < kShortRun;
        demand.narrow_rows = demand.narrow_rows || (rows->width | rows->pitch_bits()) % kVectorBytes != 0;
      }
      demand.sums = demand.sums || command.sums();
      demand.reads = demand.reads || (command.op == Op::copy && command.to.empty());
      demand.leaves_device =
          demand.leaves_device || std::ranges::any_of(command.from, remote) || std::ranges::any_of(command.to, remote);
    }
  }
  return demand;
}

/// Whether each queue is one copy, swap or sum, of about the same length, and one signal stands for them all. No
/// queue's own end can then be seen, so their order is free.
bool are_lone_moves(const Program& program, std::span<const QueueId> queues, Bytes all_bytes) {
  const Command& end = program.queues[queues.front()].commands.back();
  return end.op == Op::signal && queues.size() <= kMaxLanes && std::ranges::all_of(queues, [&](QueueId id) {
           const auto& commands = program.queues[id].commands;
           const Command& move = commands.front();
           return commands.size() == 2 && (move.op == Op::copy || move.op == Op::swap) && !move.from.empty() &&
                  !move.to.empty() && move.bytes / 2 <= all_bytes / queues.size() && commands.back().op == Op::signal &&
                  commands.back().signal == end.signal;
         });
}

unsigned unroll_of(const Command& command, const KernelShape& shape) {
  if (command.sums()) return sum_unroll(command.from.size());
  return command.op == Op::swap || command.shape ? kKernelUnroll : shape.unroll;
}

bool only_uses_host_link(const Program& program, const Queue& queue) {
  const auto on_host = [&program](const Span& span) { return program.place_of(span).device.is_host(); };
  return std::ranges::all_of(queue.commands, [&](const Command& command) {
    return !command.moves_data() || std::ranges::any_of(command.from, on_host) ||
           std::ranges::any_of(command.to, on_host);
  });
}

/// The most that can be moved at once: those between two waits or barriers.
std::size_t tiles_of(std::span<const Command> commands, const KernelShape& shape) {
  std::size_t most = 0;
  for (std::size_t tiles = 0; !commands.empty(); most = std::max(most, tiles)) {
    // Every send and receive starts at the first block.
    if (commands.front().op != Op::copy && commands.front().op != Op::swap && commands.front().op != Op::signal)
      tiles = 0;
    const std::size_t length = gather_length(commands);
    const Bytes bytes = commands.front().bytes;
    const Bytes run = commands.front().shape ? commands.front().shape->width : bytes;
    const bool a_warp_each = (length > 1 || run != bytes) && shape.path == KernelPath::bulk;
    const unsigned unroll = unroll_of(commands.front(), shape);
    tiles += divide_up(length * (a_warp_each ? bytes / run * round_up(run, kWindowBytes) : bytes),
                       shape.tile_bytes(length > 1 ? std::min(unroll, kKernelUnroll) : unroll));
    commands = commands.subspan(length);
  }
  return most;
}

/// A large copy within the GPU is bound by the loads in flight, unless short blocks keep the GPU full. A small one is
/// better spread over more threads.
void choose_accesses(const EngineOptions& options, const Demand& demand, const GpuRoom& gpu, bool sole,
                     KernelShape& shape) {
  if (!moves_vectors(shape.path)) return;
  std::size_t unroll = demand.bytes >= kManyWaves && !demand.leaves_device ? kLargestUnroll : kKernelUnroll;
  if (shape.short_blocks) unroll = sole ? 1 : 2;
  if (demand.bytes <= shape.tile_bytes(1)) unroll = 1;
  shape.unroll = static_cast<unsigned>(options.get<KernelOptions>().unroll.value_or(unroll));
  const Hints hints = options.get<Caching>().hints;
  shape.streaming = hints == Hints::automatic ? gpu.streams && demand.bytes > kStaysInGpuCache && !demand.short_rows
                                              : hints == Hints::streaming;
}

}  // namespace

KernelPath path_of(bool bulk, Protocol protocol) {
  if (bulk) return protocol == Protocol::ll128 ? KernelPath::bulk_lines : KernelPath::bulk;
  return protocol == Protocol::ll128 ? KernelPath::lines : KernelPath::vectors;
}

std::size_t gather_length(std::span<const Command> commands) {
  constexpr std::size_t kFewest = 16;
  const Bytes bytes = commands.front().bytes;
  const auto joins = [&](const Command& command) {
    return command.op == Op::copy && !command.shape && command.bytes == bytes && command.from.size() == 1 &&
           command.to.size() == 1;
  };
  std::size_t length = 0;
  while (length < commands.size() && (length + 1) * bytes <= kMostRunBytes && joins(commands[length])) ++length;
  return length >= kFewest ? length : 1;
}

KernelShape choose_shape(const Program& program, std::span<const QueueId> queues, const GpuRoom& gpu) {
  const Demand demand = survey(program, queues);
  const Queue& first = program.queues[queues.front()];
  const auto& own = program.options.get<KernelOptions>();
  KernelShape shape;
  shape.path = demand.sums ? KernelPath::sums : path_of(gpu.bulk, own.protocol);
  if (demand.runs && moves_vectors(shape.path)) shape.path = KernelPath::runs;
  shape.bulk_alignment = gpu.bulk_alignment;
  // The runtime copies within a GPU with a kernel of its own, which would starve beside blocks that fill the GPU.
  // So would the kernel that writes a copy engine's packets, which always starts at a gate.
  const bool shares_gpu = std::ranges::any_of(program.queues, [&](const Queue& queue) {
    const RunsOn hardware = queue.engine->runs_on;
    return queue.device == first.device &&
           (hardware == RunsOn::gpu_runtime ||
            (hardware == RunsOn::copy_engines && program.is_gate(queue.commands.front())));
  });
  const auto room = [&] { return gpu.resident_blocks(shape.path, shape.threads) / (shares_gpu ? 2 : 1); };
  const std::size_t least = demand.chosen_lanes + demand.free_queues;
  // Blocks on a slow link would hold the GPU against the other queues, so only local copies get more than fit.
  // On an H100, a block for each tile is 6% faster than a resident grid, except with bulk copies.
  const bool resident =
      demand.waits || demand.leaves_device || demand.reads || !gpu.large_grids || shape.path == KernelPath::bulk;
  const bool lone = moves_vectors(shape.path) && !demand.runs && are_lone_moves(program, queues, demand.bytes);
  // Memory is fastest when the accesses in flight lie close together, as those of short blocks in order do.
  shape.short_blocks = lone && !resident && !demand.sums && demand.chosen_lanes == 0 && demand.bytes >= kManyWaves;
  shape.lone_moves = shape.short_blocks || (lone && demand.sums);
  // One copy or swap has its blocks along a grid's first dimension whatever its alignment, and that has room for more.
  const bool sole = shape.short_blocks && queues.size() == 1 && first.commands.front().to.size() == 1;
  constexpr std::size_t kMaxSoleLanes = std::size_t{1} << 30U;
  if (sole) shape.threads = gpu.sole_threads;

  // A user who limits the blocks wants the most from each; otherwise small blocks overlap one another best.
  if (demand.free_queues == 0 || shape.path == KernelPath::bulk)
    shape.threads = uses_windows(shape.path) ? kLargestBulkBlock : kLargestBlock;
  while (shape.threads > kUsualBlock && least > room()) shape.threads /= 2;
  if (const auto threads = program.options.get<LaunchOptions>().threads)
    shape.threads = static_cast<unsigned>(*threads);
  if (room() == 0 || (demand.waits && least > room())) {
    throw Unsupported(fmt::format("{} waiting blocks are more than the {} that engine {} of {} can hold", least, room(),
                                  name_of(first.engine), to_string(first.device)));
  }
  choose_accesses(program.options, demand, gpu, sole, shape);

  // Left to themselves, the stores to the host crowd out the requests for loads, and the link is idle one way at the
  // end.
  if (moves_vectors(shape.path) && gpu.pairs_opposites && !tunes_accesses(program.options))
    shape.opposites = opposite_queues(program, queues);

  const std::size_t largest_grid = sole ? kMaxSoleLanes : kMaxLanes;
  const std::size_t budget = resident ? room() : largest_grid;
  const std::size_t share = shape.lone_moves && !resident ? budget
                                                          : (budget - std::min(budget, demand.chosen_lanes)) /
                                                                std::max<std::size_t>(1, demand.free_queues);
  for (const QueueId id : queues) {
    const Queue& queue = program.queues[id];
    const std::size_t enough =
        only_uses_host_link(program, queue)
            ? divide_up(kFillsHostLink * (demand.narrow_rows ? 4 : 1), shape.tile_bytes(shape.unroll))
            : share;
    const std::size_t useful = std::max<std::size_t>(1, std::min({share, enough, tiles_of(queue.commands, shape)}));
    const bool carried = std::ranges::any_of(shape.opposites, [id](const auto& pair) { return pair.second == id; });
    shape.lanes.push_back(carried ? 0 : static_cast<unsigned>(queue.workers.value_or(useful)));
  }
  return shape;
}

}  // namespace xferlab::executor
