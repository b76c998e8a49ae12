#include "executor/executor.hpp"

#include <fmt/format.h>

namespace xferlab {

std::vector<Queue> executor_queues(const ExecutorInput& input) {
  const ExecutorKind executor = input.carrier().executor;
  for (const auto& leg : input.legs) {
    const bool exchange = input.transfer(leg).exchange;
    if (exchange == (executor == ExecutorKind::swap)) continue;
    const std::string transfer = describe_transfer(input.plan, leg.transfer);
    throw Unsupported(exchange ? fmt::format("only the swap executor runs an exchange, as {} is", transfer)
                               : fmt::format("the swap executor runs only exchanges, and {} is a copy", transfer));
  }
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
