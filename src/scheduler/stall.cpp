#include "scheduler/stall.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab {
namespace {

std::string state_of(const Plan& plan, QueueId queue, QueueSet& engine) {
  const auto& commands = plan.queues[queue].commands;
  const std::size_t at = engine.commands_taken(queue).value_or(commands.size());
  std::string text;
  if (at < commands.size()) {
    const Command& command = commands[at];
    text = "; it stopped at " + (command.transfers.size() == 1 ? describe_transfer(plan, command.transfers.front())
                                                               : describe_command(plan, command));
  }
  const std::string state = engine.diagnose(queue);
  return state.empty() ? text : text + "; " + state;
}

}  // namespace

std::string describe_stall(const Plan& plan, std::span<QueueSet* const> engine_of, Workspace& workspace, Epoch epoch,
                           Micros timeout) {
  const auto unmet = [&](const Command& command) { return workspace.read(command.signal) != epoch; };
  std::vector<QueueId> late;
  for (QueueId id = 0; id < plan.queues.size(); ++id) {
    if (unmet(plan.queues[id].commands.back())) late.push_back(id);
  }
  if (late.empty()) return fmt::format("the run took longer than {}", format_duration(timeout));
  std::ranges::stable_partition(late, [&](QueueId id) {
    const auto& commands = plan.queues[id].commands;
    const auto next = std::ranges::find_if(commands, [&](const Command& command) {
      return (command.op == Op::wait || command.op == Op::signal) && unmet(command);
    });
    return next == commands.end() || next->op == Op::signal;
  });
  return fmt::format("{} did not finish within {}{}{}", describe_queue(plan, late.front()), format_duration(timeout),
                     late.size() > 1 ? fmt::format(", nor did {}", counted(late.size() - 1, "other queue")) : "",
                     state_of(plan, late.front(), *engine_of[late.front()]));
}

}  // namespace xferlab
