#include "program/executor.hpp"

#include <fmt/format.h>

namespace xferlab {

namespace {

std::vector<Queue> grouped(const ExecutorInput& input, ExecutorKind executor) {
  switch (executor) {
    case ExecutorKind::broadcast:
      return broadcast_queues(input);
    case ExecutorKind::swap:
      return swap_queues(input);
    case ExecutorKind::b2b:
      return back_to_back_queues(input);
    default:
      return parallel_queues(input);
  }
}

/// Deals the commands of queues that hold one each out to the first `count` of them.
std::vector<Queue> dealt(std::vector<Queue> queues, std::size_t count, bool one_by_one) {
  for (std::size_t i = count; i < queues.size(); ++i) {
    queues[i % count].commands.push_back(std::move(queues[i].commands.front()));
    queues[i % count].one_by_one = one_by_one;
  }
  queues.resize(std::min(count, queues.size()));
  return queues;
}

}  // namespace

std::vector<Queue> executor_queues(const ExecutorInput& input) {
  const ExecutorKind executor = input.carrier().executor;
  for (const auto& leg : input.legs) {
    const bool exchange = input.transfer(leg).exchange;
    if (exchange == (executor == ExecutorKind::swap)) continue;
    const std::string transfer = describe_transfer(input.dispatch, leg.transfer);
    throw Unsupported(exchange ? fmt::format("only the swap executor runs an exchange, as {} is", transfer)
                               : fmt::format("the swap executor runs only exchanges, and {} is a copy", transfer));
  }
  const auto& count = input.carrier().queues;
  if (!count) return grouped(input, executor);
  return dealt(grouped(input, executor == ExecutorKind::b2b ? ExecutorKind::parallel : executor), *count,
               executor != ExecutorKind::b2b);
}

Queue queue_for(const ExecutorInput& input, const Leg& leg) {
  const Carrier& carrier = input.carrier();
  Queue queue;
  queue.device = carrier.by;
  queue.engine = carrier.engine;
  queue.engine_id = leg.engine_id;
  if (input.capabilities.max_workers > 1) queue.workers = carrier.workers;
  queue.sync = carrier.sync;
  return queue;
}

Command command_for(const ExecutorInput& input, const Leg& leg) {
  const Transfer& transfer = input.transfer(leg);
  Command command;
  command.op = transfer.exchange ? Op::swap : Op::copy;
  command.from = transfer.from;
  if (leg.to) command.to = {*leg.to};
  command.bytes = transfer.bytes;
  command.transfers = {leg.transfer};
  return command;
}

}  // namespace xferlab
