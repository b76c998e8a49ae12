#include "executor/scheduler/stall.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab::executor {
namespace {

std::string state_of(const Program& program, QueueId queue, QueueSet& queues) {
  const auto& commands = program.queues[queue].commands;
  const std::size_t at = queues.commands_taken(queue).value_or(commands.size());
  std::string text;
  if (at < commands.size()) {
    const Command& command = commands[at];
    text = "; it stopped at " + (command.transfers.size() == 1 ? describe_transfer(program, command.transfers.front())
                                                               : describe_command(program, command));
  }
  const std::string state = queues.diagnose(queue);
  return state.empty() ? text : text + "; " + state;
}

}  // namespace

std::string describe_stall(const Program& program, std::span<QueueSet* const> engine_of, Workspace& workspace,
                           Epoch epoch, Micros timeout) {
  const auto unmet = [&](const Command& command) { return workspace.read(command.signal) != epoch; };
  std::vector<QueueId> late;
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    if (unmet(program.queues[id].commands.back())) late.push_back(id);
  }
  if (late.empty()) return fmt::format("the run took longer than {}", format_duration(timeout));
  std::ranges::stable_partition(late, [&](QueueId id) {
    const auto& commands = program.queues[id].commands;
    const auto next = std::ranges::find_if(commands, [&](const Command& command) {
      return (command.op == Op::wait || command.op == Op::signal) && unmet(command);
    });
    return next == commands.end() || next->op == Op::signal;
  });
  return fmt::format("{} did not finish within {}{}{}", describe_queue(program, late.front()), format_duration(timeout),
                     late.size() > 1 ? fmt::format(", nor did {}", counted(late.size() - 1, "other queue")) : "",
                     state_of(program, late.front(), *engine_of[late.front()]));
}

}  // namespace xferlab::executor
