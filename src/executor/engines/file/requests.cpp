#include "executor/engines/file/requests.hpp"

#include <algorithm>
#include <utility>

#include "executor/engines/file/file_options.hpp"

namespace xferlab::executor {
namespace {

/// Unless the test says, a copy is cut only as far as it takes to give every worker a request.
std::function<Bytes(const Command&)> request_sizes(const Program& program, const Queue& queue) {
  constexpr Bytes kLongest = 4 * kMiB;
  constexpr Bytes kUnit = 4 * kKiB;
  const auto copies = static_cast<std::size_t>(std::ranges::count_if(queue.commands, &Command::moves_data));
  const std::size_t shares = divide_up(queue.workers.value_or(kUsualFileWorkers), copies);
  return [asked = program.options.get<FileOptions>().request_size, shares, longest = kLongest](const Command& copy) {
    return asked.value_or(std::min(longest, round_up(divide_up(copy.bytes, shares), kUnit)));
  };
}

}  // namespace

QueueRequests requests_of(const Program& program, const Queue& queue) {
  using enum FileRequest::Kind;
  const auto size_for = request_sizes(program, queue);
  QueueRequests result;
  std::set<BufferId> unflushed;
  std::size_t together = 0;
  for (const Command& command : queue.commands) {
    std::size_t& count = result.counts.emplace_back();
    if (command.op == Op::signal || command.op == Op::barrier) {
      for (const BufferId file : std::exchange(unflushed, {})) result.all.push_back({flush, {file}, {}});
      together = 0;
    }
    if (command.op != Op::copy) continue;
    const bool writes = program.place_of(command.to.front()).device.is_disk();
    const Span& disk = (writes ? command.to : command.from).front();
    const Span& memory = (writes ? command.from : command.to).front();
    const Bytes size = std::min(size_for(command), command.bytes);
    for (Bytes at = 0; at < command.bytes; at += size, ++count) {
      result.all.push_back({writes ? write : read,
                            {disk.buffer, disk.offset + at},
                            {memory.buffer, memory.offset + at},
                            std::min(size, command.bytes - at)});
    }
    if (writes && program.options.get<FileOptions>().flush) unflushed.insert(disk.buffer);
    result.largest = std::max(result.largest, size);
    result.depth = std::max(result.depth, together += count);
  }
  result.depth = std::min(result.depth, queue.workers.value_or(kUsualFileWorkers));
  return result;
}

std::size_t request_count(const Program& program, const Queue& queue) {
  const auto size_for = request_sizes(program, queue);
  std::size_t count = 0;
  for (const Command& command : queue.commands) {
    if (command.op == Op::copy) count += divide_up(command.bytes, size_for(command));
  }
  return count;
}

}  // namespace xferlab::executor
