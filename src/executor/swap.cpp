// A queue for each exchange, which one command does in place.

#include <fmt/format.h>

#include "executor/grouping.hpp"

namespace xferlab::executor {

std::vector<Queue> swap_queues(const ExecutorInput& input) {
  const std::string engine = name_of(input.carrier().engine);
  if (!input.capabilities.swap_alignment) {
    throw Unsupported(fmt::format("engine {} of {} has no swap command", engine, to_string(input.carrier().by)));
  }
  const Bytes alignment = *input.capabilities.swap_alignment;
  for (const auto& leg : input.legs) {
    const Transfer& transfer = input.transfer(leg);
    const Bytes a = transfer.from.front().offset;
    const Bytes b = transfer.to.front().offset;
    if (a % alignment != 0 || b % alignment != 0 || transfer.bytes % alignment != 0) {
      throw Unsupported(
          fmt::format("a swap on engine {} needs {}-byte alignment, and {} has {} bytes at offsets {} and {}", engine,
                      alignment, describe_transfer(input.dispatch, leg.transfer), transfer.bytes, a, b));
    }
  }
  return parallel_queues(input);
}

}  // namespace xferlab::executor
