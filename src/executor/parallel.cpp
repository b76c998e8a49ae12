// A queue for each copy.

#include "executor/grouping.hpp"

namespace xferlab::executor {

std::vector<Queue> parallel_queues(const ExecutorInput& input) {
  std::vector<Queue> queues;
  for (const auto& leg : input.legs) {
    queues.push_back(queue_for(input, leg));
    queues.back().commands.push_back(command_for(input, leg));
  }
  return queues;
}

}  // namespace xferlab::executor
