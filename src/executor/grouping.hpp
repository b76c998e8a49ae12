#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/program.hpp"
#include "model/topology.hpp"

namespace xferlab::executor {

/// A transfer's way to one of its destinations. A transfer with none has one leg.
struct Leg {
  TransferId transfer = 0;
  std::optional<Span> to;
  std::optional<std::size_t> engine_id;  // the engine best placed for it
};

/// A copy or swap, by its position before lowering.
struct Position {
  QueueId queue = 0;
  std::size_t index = 0;
  auto operator<=>(const Position&) const = default;
};

/// The legs of one carrier, in the order of their transfers.
struct ExecutorInput {
  const Dispatch& dispatch;
  std::span<const Leg> legs;
  const Capabilities& capabilities;

  [[nodiscard]] const Transfer& transfer(const Leg& leg) const { return dispatch.transfers()[leg.transfer]; }
  [[nodiscard]] const Carrier& carrier() const { return dispatch.carrier(legs.front().transfer); }
};

// An executor only groups legs into copies, swaps and queues. It throws Unsupported for what it cannot express.

std::vector<Queue> parallel_queues(const ExecutorInput& input);
std::vector<Queue> broadcast_queues(const ExecutorInput& input);
std::vector<Queue> swap_queues(const ExecutorInput& input);
std::vector<Queue> back_to_back_queues(const ExecutorInput& input);

/// Runs the executor that the carrier names.
std::vector<Queue> executor_queues(const ExecutorInput& input);

/// An empty queue on the engine best placed for `leg`.
Queue queue_for(const ExecutorInput& input, const Leg& leg);
/// The command that carries out `leg` alone.
Command command_for(const ExecutorInput& input, const Leg& leg);

}  // namespace xferlab::executor
