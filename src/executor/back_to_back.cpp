// Copies in a row on one queue, which pay for one doorbell and one signal between them.

#include "executor/grouping.hpp"

namespace xferlab::executor {

std::vector<Queue> back_to_back_queues(const ExecutorInput& input) {
  const std::size_t ways = input.carrier().ways.value_or(input.legs.size());
  std::vector<Queue> queues;
  for (const auto& leg : input.legs) {
    if (queues.empty() || queues.back().commands.size() == ways) queues.push_back(queue_for(input, leg));
    queues.back().commands.push_back(command_for(input, leg));
  }
  return queues;
}

}  // namespace xferlab::executor
