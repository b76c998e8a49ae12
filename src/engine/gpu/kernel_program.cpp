#include "engine/gpu/kernel_program.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace xferlab {
namespace {

/// A relay and its counter, on separate cache lines so that pollers do not slow the arrivals.
constexpr Bytes kSlotBytes = 256;

bool needs_slot(const Command& command) { return !command.moves_data() || command.to.empty(); }

/// The widest access that every end of the command can make once a common head is skipped.
void choose_widths(KernelCommand& command, const std::vector<Address>& ends) {
  const auto congruent = [&ends](Address width) {
    return std::ranges::all_of(ends, [&](Address end) { return end % width == ends.front() % width; });
  };
  Address width = kVectorBytes;
  while (!congruent(width)) width /= 4;
  command.width = static_cast<std::uint8_t>(width);
  command.head = static_cast<std::uint8_t>(std::min(command.bytes, round_up(ends.front(), width) - ends.front()));
  command.edge_width = command.sources > 1 || command.op == KernelOp::read ? sizeof(float) : 1;
}

class Compiler {
 public:
  Compiler(const RoundContext& round, const KernelShape& shape, Address scratch)
      : round_(&round), shape_(&shape), next_slot_(scratch) {
    for (std::size_t i = 0; i < round.queues.size(); ++i) {
      for (const auto& command : round.plan.queues[round.queues[i]].commands) {
        if (command.op == Op::signal) arrivals_[command.signal] += shape.lanes[i];
      }
    }
  }

  KernelProgram compile() {
    std::vector<std::vector<KernelCommand>> queues;
    KernelProgram program;
    for (std::size_t i = 0; i < round_->queues.size(); ++i) {
      queues.push_back(compile_queue(round_->plan.queues[round_->queues[i]], shape_->lanes[i]));
      program.stride = std::max(program.stride, queues.back().size());
    }
    for (auto& queue : queues) {
      queue.resize(program.stride);
      program.commands.insert(program.commands.end(), queue.begin(), queue.end());
    }
    return program;
  }

 private:
  Address new_slot() { return std::exchange(next_slot_, next_slot_ + kSlotBytes); }

  static KernelCommand on_slot(KernelOp op, Address slot) {
    KernelCommand command{};
    command.op = op;
    command.relay = pointer_to<std::uint32_t>(slot);
    command.counter = pointer_to<std::uint32_t>(slot + kSlotBytes / 2);
    return command;
  }

  KernelCommand on_signal(KernelOp op, SignalId signal) {
    if (!slots_.contains(signal)) slots_[signal] = new_slot();
    KernelCommand command = on_slot(op, slots_[signal]);
    command.host_word = pointer_to<std::uint32_t>(round_->workspace.signal_address(signal));
    return command;
  }

  KernelCommand wait(SignalId signal) {
    const bool gate = round_->plan.signals[signal].role == SignalRole::gate;
    KernelCommand command = on_signal(gate ? KernelOp::gate : KernelOp::wait, signal);
    // Every queue starts at its gate, so one can poll for all. Later on, a queue that polled for others might be held
    // up.
    command.polls_host = gate ? polled_gates_.insert(signal).second : !arrivals_.contains(signal);
    return command;
  }

  KernelCommand move(const Command& source, unsigned lanes) {
    KernelCommand command{};
    command.op = source.op == Op::swap ? KernelOp::swap : KernelOp::copy;
    if (source.to.empty()) {
      command = on_signal(KernelOp::read, source.signal);
      command.arrivals = lanes;
    }
    command.bytes = source.bytes;
    std::vector<Address> ends;
    for (const auto& span : source.from) {
      command.from[command.sources++] = pointer_to<std::uint8_t>(ends.emplace_back(round_->workspace.address(span)));
    }
    for (const auto& span : source.to) {
      command.to[command.destinations++] = pointer_to<std::uint8_t>(ends.emplace_back(round_->workspace.address(span)));
    }
    choose_widths(command, ends);
    return command;
  }

  std::vector<KernelCommand> compile_queue(const Queue& queue, unsigned lanes) {
    std::vector<KernelCommand> out;
    std::size_t tiles = 0;
    for (const auto& command : queue.commands) {
      if (command.moves_data()) {
        out.push_back(move(command, lanes));
        out.back().rotation = static_cast<std::uint32_t>(tiles % lanes);
        const std::size_t own_tiles =
            divide_up(command.bytes, tile_bytes(shape_->threads) / kVectorBytes * out.back().width);
        if (!command.to.empty())
          out.back().busy_lanes = static_cast<std::uint32_t>(std::min<std::size_t>(lanes, own_tiles));
        tiles += own_tiles;
      } else if (command.op == Op::wait) {
        out.push_back(wait(command.signal));
      } else if (command.op == Op::signal) {
        out.push_back(on_signal(KernelOp::signal, command.signal));
        out.back().arrivals = arrivals_.at(command.signal);
      } else if (lanes == 1) {
        out.emplace_back().op = KernelOp::block_barrier;
      } else {
        const Address slot = new_slot();
        out.push_back(on_slot(KernelOp::signal, slot));
        out.back().arrivals = lanes;
        out.push_back(on_slot(KernelOp::wait, slot));
      }
    }
    for (auto& command : out) {
      command.lanes = lanes;
      if (command.busy_lanes == 0) command.busy_lanes = lanes;
    }
    return out;
  }

  const RoundContext* round_;
  const KernelShape* shape_;
  Address next_slot_;
  std::map<SignalId, Address> slots_;
  std::map<SignalId, std::uint32_t> arrivals_;  // of the signals that this kernel writes
  std::set<SignalId> polled_gates_;
};

}  // namespace

Bytes scratch_bytes(const Plan& plan, std::span<const QueueId> queues) {
  Bytes slots = 0;
  for (const QueueId id : queues)
    slots += static_cast<Bytes>(std::ranges::count_if(plan.queues[id].commands, needs_slot));
  return slots * kSlotBytes;
}

KernelProgram compile_program(const RoundContext& round, const KernelShape& shape, Address scratch) {
  return Compiler(round, shape, scratch).compile();
}

}  // namespace xferlab
