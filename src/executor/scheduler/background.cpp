#include "executor/scheduler/background.hpp"

#include <algorithm>
#include <set>

namespace xferlab::executor {

Background::Background(const Program& program) {
  if (!program.schedule->has_background()) return;
  std::set<TransferId> awaited;
  for (const Transfer& transfer : program.transfers()) awaited.insert(transfer.after.begin(), transfer.after.end());
  const auto is_last = [&awaited](const Command& command) {
    return command.op != Op::send &&
           std::ranges::any_of(command.transfers, [&awaited](TransferId id) { return !awaited.contains(id); });
  };
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    const Queue& queue = program.queues[id];
    if (!program.is_background(queue)) {
      foreground_.push_back(id);
    } else if (std::ranges::any_of(queue.commands, is_last)) {
      last_.push_back(id);
    }
  }
}

Micros Background::foreground_end(std::span<const Micros> ends) const {
  Micros latest{};
  for (const QueueId id : foreground_) latest = std::max(latest, ends[id]);
  return latest;
}

bool Background::ended_first(std::span<const Micros> ends) const {
  return std::ranges::any_of(last_, [ends, end = foreground_end(ends)](QueueId id) { return ends[id] < end; });
}

}  // namespace xferlab::executor
