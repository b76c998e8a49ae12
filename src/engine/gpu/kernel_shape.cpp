#include "engine/gpu/kernel_shape.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab {
namespace {

struct Demand {
  bool waits = false;
  bool leaves_device = false;
  bool reads = false;            // every block then adds to one checksum, which a large grid would queue up on
  std::size_t chosen_lanes = 0;  // over the queues that give `workers`
  std::size_t free_queues = 0;   // that do not
};

Demand survey(const Plan& plan, std::span<const QueueId> queues) {
  Demand demand;
  for (const QueueId id : queues) {
    const Queue& queue = plan.queues[id];
    demand.chosen_lanes += queue.workers.value_or(0);
    demand.free_queues += queue.workers ? 0U : 1U;
    const auto remote = [&](const Span& span) { return plan.place_of(span).device != queue.device; };
    for (const auto& command : queue.commands) {
      demand.waits = demand.waits || command.op == Op::wait || (command.op == Op::barrier && queue.workers != 1);
      demand.reads = demand.reads || (command.op == Op::copy && command.to.empty());
      demand.leaves_device =
          demand.leaves_device || std::ranges::any_of(command.from, remote) || std::ranges::any_of(command.to, remote);
    }
  }
  return demand;
}

std::size_t tiles_of(const Queue& queue, unsigned threads) {
  std::size_t tiles = 0;
  for (const auto& command : queue.commands) tiles += divide_up(command.bytes, tile_bytes(threads));
  return tiles;
}

}  // namespace

KernelShape choose_shape(const Plan& plan, std::span<const QueueId> queues,
                         const std::function<std::size_t(unsigned)>& resident, bool large_grids) {
  const Demand demand = survey(plan, queues);
  const Device device = plan.queues[queues.front()].device;
  // The runtime copies within a GPU with a kernel of its own, which would starve beside blocks that fill the GPU.
  const bool shares_gpu = std::ranges::any_of(
      plan.queues, [device](const Queue& queue) { return queue.device == device && queue.engine == EngineKind::dma; });
  const auto room = [&](unsigned threads) { return resident(threads) / (shares_gpu ? 2 : 1); };
  const std::size_t least = demand.chosen_lanes + demand.free_queues;

  // A user who limits the blocks wants the most from each; otherwise small blocks overlap one another best.
  KernelShape shape;
  if (demand.free_queues == 0) shape.threads = kLargestBlock;
  while (shape.threads > kSmallestBlock && least > room(shape.threads)) shape.threads /= 2;
  if (demand.waits && least > room(shape.threads)) {
    throw Unsupported(fmt::format("{} waiting blocks are more than the {} that engine kernel of {} can hold", least,
                                  room(shape.threads), to_string(device)));
  }

  // Blocks on a slow link would hold the GPU against the other queues, so only local copies get more than fit.
  // On an H100, a block for each tile is 6% faster than a resident grid.
  const std::size_t budget =
      demand.waits || demand.leaves_device || demand.reads || !large_grids ? room(shape.threads) : kMaxLanes;
  const std::size_t share =
      (budget - std::min(budget, demand.chosen_lanes)) / std::max<std::size_t>(1, demand.free_queues);
  for (const QueueId id : queues) {
    const Queue& queue = plan.queues[id];
    const std::size_t useful = std::max<std::size_t>(1, std::min(share, tiles_of(queue, shape.threads)));
    shape.lanes.push_back(static_cast<unsigned>(queue.workers.value_or(useful)));
  }
  return shape;
}

}  // namespace xferlab
