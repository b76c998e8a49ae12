#include "executor/stamping.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab {
namespace {

constexpr std::size_t kStamps = static_cast<std::size_t>(Stamp::last_spare) + 1;

}  // namespace

SignalId stamp_signal(const Plan& stamped, Stamp stamp) {
  return stamped.signals.size() - kStamps + static_cast<std::size_t>(stamp);
}

Plan with_timestamps(Plan plan, const Topology& topology) {
  if (plan.queues.size() != 1)
    throw Unsupported(fmt::format("phases splits the time of one queue, and this case has {}", plan.queues.size()));
  Queue& queue = plan.queues.front();
  if (!topology.engines_of(queue.device).at(queue.engine).timestamps) {
    throw Unsupported(fmt::format("engine {} has no timestamps, which phases needs", name_of(queue.engine)));
  }
  // Three stamps follow the signal that is being timed, so the run needs another to say that they have landed.
  plan.signals[queue.completion].role = SignalRole::dependency;
  queue.completion = plan.signals.size();
  plan.signals.push_back({SignalRole::completion});
  plan.signals.insert(plan.signals.end(), kStamps, {SignalRole::timestamp});

  const auto stamp = [&plan](Stamp which) { return Command::on_signal(Op::timestamp, stamp_signal(plan, which)); };
  auto& commands = queue.commands;
  commands.insert(std::ranges::find_if(commands, &Command::moves_data), stamp(Stamp::fetched));
  commands.insert(commands.end() - 1, stamp(Stamp::copied));
  commands.insert(commands.end(), {stamp(Stamp::signalled), stamp(Stamp::spare), stamp(Stamp::last_spare),
                                   Command::on_signal(Op::signal, queue.completion)});
  plan.submissions = {{0, 0, commands.size()}};
  return plan;
}

}  // namespace xferlab
