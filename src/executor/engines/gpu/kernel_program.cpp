#include "executor/engines/gpu/kernel_program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "executor/engines/gpu/opposite_queues.hpp"
#include "executor/engines/gpu/run_plan.hpp"

namespace xferlab::executor {
namespace {

bool is_tunable(const KernelCommand& command) {
  return (command.op == KernelOp::gather || command.op == KernelOp::copy) && command.sources == 1 &&
         command.width == kVectorBytes;
}

/// A relay and its counter, on separate cache lines so that pollers do not slow the arrivals.
constexpr Bytes kSlotBytes = 256;

bool needs_slot(const Command& command) { return !command.moves_data() || command.to.empty(); }

Address place_slots(const SessionContext& context, const KernelMemory& memory) {
  Bytes slots = 0;
  for (const QueueId id : context.queues)
    slots += static_cast<Bytes>(std::ranges::count_if(context.program.queues[id].commands, needs_slot));
  return memory.place(std::vector<std::byte>(slots * kSlotBytes));
}

/// The widest access that the ends can make once a common head is skipped. The sources of a copy or a sum need not
/// agree with the others, since they can be shifted.
void choose_width(KernelCommand& command, std::span<const Address> ends) {
  const auto congruent = [](std::span<const Address> some, Address width) {
    return std::ranges::all_of(some, [&](Address end) { return end % width == some.front() % width; });
  };
  Address width = kVectorBytes;
  if (command.op == KernelOp::copy && command.sources == 1 && congruent(ends.subspan(1), width)) {
    command.shift = static_cast<std::uint8_t>((ends.front() - ends.back()) % width);
  } else if (command.op == KernelOp::sum && !congruent(ends, width) &&
             congruent(ends.subspan(command.sources), width)) {
    command.shift = kVectorBytes - 1;  // at most; each source has its own
  } else {
    while (!congruent(ends, width)) width /= 4;
  }
  if (command.op == KernelOp::read) width = std::max<Address>(width, sizeof(std::uint32_t));
  if (command.op == KernelOp::sum) width = std::max<Address>(width, element_bytes(command.type));
  command.width = static_cast<std::uint8_t>(width);
}

/// Starts the body where the last end is aligned. Shifting loads up to a vector more than the body on either side, so
/// the head and the tail are at least that long.
void choose_edges(KernelCommand& command, Address last_end, Bytes alignment) {
  // Where there is a head anyway, a longer one keeps a warp's stores to whole cache lines.
  constexpr Bytes kCacheLine = 128;
  constexpr Bytes kWorthALongHead = 64 * kKiB;
  if (command.bytes >= kWorthALongHead && (command.shift != 0 || last_end % alignment != 0)) alignment = kCacheLine;
  const Bytes head = std::min(command.bytes, round_up(last_end + command.shift, alignment) - last_end);
  const Bytes beyond = command.op == KernelOp::sum ? kVectorBytes : kVectorBytes - command.shift;
  const Bytes least_tail = command.shift == 0 ? 0 : std::min(command.bytes - head, beyond);
  command.head = static_cast<std::uint8_t>(head);
  command.tail = static_cast<std::uint8_t>(least_tail + (command.bytes - head - least_tail) % command.width);
}

/// Makes one command of each wait, short copy and signal in a row, for a queue with one block.
void join_steps(std::vector<KernelCommand>& commands, Bytes tile) {
  std::vector<KernelCommand> joined;
  for (const KernelCommand& command : commands) {
    joined.push_back(command);
    if (joined.size() < 3 || !command.local || command.arrivals != 1) continue;
    const KernelCommand& wait = joined[joined.size() - 3];
    const KernelCommand& copy = joined[joined.size() - 2];
    if (wait.op != KernelOp::local_wait || wait.sources != 1 || copy.op != KernelOp::copy || !is_tunable(copy) ||
        copy.destinations != 1 || copy.head + copy.tail + copy.shift != 0 || copy.bytes > tile ||
        copy.unroll != kKernelUnroll || copy.streaming)
      continue;
    KernelCommand step = command;
    step.op = KernelOp::step;
    step.bytes = copy.bytes;
    step.from[0] = wait.from[0];
    step.to[0] = wait.to[0];
    step.from[1] = copy.from[0];
    step.to[1] = copy.to[0];
    joined.resize(joined.size() - 3);
    joined.push_back(step);
  }
  commands = std::move(joined);
}

class KernelCompiler {
 public:
  KernelCompiler(const SessionContext& context, const KernelShape& shape, const KernelMemory& memory)
      : context_(&context), shape_(&shape), memory_(&memory), next_slot_(place_slots(context, memory)) {
    for (std::size_t i = 0; i < context.queues.size(); ++i) {
      for (const auto& command : context.program.queues[context.queues[i]].commands) {
        if (command.op == Op::signal) arrivals_[command.signal] += shape.lanes[i];
      }
    }
    const std::set<QueueId> own(context.queues.begin(), context.queues.end());
    for (QueueId id = 0; id < context.program.queues.size(); ++id) {
      for (const auto& command : context.program.queues[id].commands) {
        if (command.op == Op::wait && !own.contains(id)) awaited_elsewhere_.insert(command.signal);
      }
    }
    if (const auto& share = context.program.share) {
      for (const Export& exported : share->exports) awaited_elsewhere_.insert(exported.signal);
    }
  }

  KernelProgram compile() {
    std::vector<std::vector<KernelCommand>> queues;
    KernelProgram program;
    for (std::size_t i = 0; i < context_->queues.size(); ++i) {
      const unsigned lanes = shape_->lanes[i];
      queues.push_back(lanes == 0 ? std::vector<KernelCommand>() : compile_queue(context_->queues[i], lanes));
      program.stride = std::max(program.stride, queues.back().size());
    }
    for (auto& queue : queues) {
      queue.resize(program.stride);
      program.commands.insert(program.commands.end(), queue.begin(), queue.end());
    }
    program.last_runs = last_runs_;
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
    command.host_word = pointer_to<std::uint32_t>(context_->workspace.signal_address(signal));
    return command;
  }

  void add_wait(SignalId signal, std::vector<KernelCommand>& out) {
    const bool gate = context_->program.signals[signal].role == SignalRole::gate;
    KernelCommand command = on_signal(gate ? KernelOp::gate : KernelOp::wait, signal);
    if (arrivals_.contains(signal)) {
      add_local_wait(command, out);
      return;
    }
    // Every queue starts at its gate, so one can poll for all. Later on, a queue that polled for others might be held
    // up.
    command.polls_host = !gate || polled_gates_.insert(signal).second;
    out.push_back(command);
  }

  /// Waits in a row become one command.
  static void add_local_wait(KernelCommand signal, std::vector<KernelCommand>& out) {
    if (out.empty() || out.back().op != KernelOp::local_wait || out.back().sources == kMaxKernelEnds)
      out.emplace_back().op = KernelOp::local_wait;
    KernelCommand& wait = out.back();
    wait.from[wait.sources] = pointer_to<std::uint8_t>(address_of(signal.relay));
    wait.to[wait.sources++] = pointer_to<std::uint8_t>(address_of(signal.host_word));
  }

  void add_signal(SignalId signal, std::vector<KernelCommand>& out) {
    KernelCommand& command = out.emplace_back(on_signal(KernelOp::signal, signal));
    command.arrivals = arrivals_.at(signal);
    command.local =
        context_->program.signals[signal].role == SignalRole::dependency && !awaited_elsewhere_.contains(signal);
  }

  /// The queue's blocks wait for a signal of their own. One that follows its last move serves.
  void add_barrier(unsigned lanes, std::vector<KernelCommand>& out) {
    if (lanes == 1) {
      if (out.empty() || out.back().op != KernelOp::local_wait) out.emplace_back().op = KernelOp::block_barrier;
      return;
    }
    const auto last = std::find_if(out.rbegin(), out.rend(),
                                   [](const KernelCommand& command) { return command.op != KernelOp::local_wait; });
    if (last != out.rend() && last->op == KernelOp::signal) {
      add_local_wait(*last, out);
      return;
    }
    KernelCommand signal = on_slot(KernelOp::signal, new_slot());
    signal.arrivals = lanes;
    signal.local = true;
    out.insert(last.base(), signal);
    add_local_wait(signal, out);
  }

  KernelCommand move(const Command& source, unsigned lanes) {
    KernelCommand command{};
    command.op = KernelOp::copy;
    if (source.to.empty()) {
      command = on_signal(KernelOp::read, source.signal);
      command.arrivals = lanes;
    } else if (source.sums()) {
      command.op = KernelOp::sum;
      command.type = context_->program.schedule->numbers.type;
    }
    command.bytes = source.bytes;
    std::vector<Address> ends;
    for (const auto& span : source.from) {
      command.from[command.sources++] = pointer_to<std::uint8_t>(ends.emplace_back(context_->workspace.address(span)));
    }
    for (const auto& span : source.to) {
      command.to[command.destinations++] =
          pointer_to<std::uint8_t>(ends.emplace_back(context_->workspace.address(span)));
    }
    choose_width(command, ends);
    choose_edges(command, ends.back(), shape_->path == KernelPath::bulk ? shape_->bulk_alignment : command.width);
    return command;
  }

  [[nodiscard]] Heading heading_of(const Command& copy) const {
    const Device own = context_->program.queues[context_->queues.front()].device;
    if (context_->program.place_of(copy.from.front()).device != own) return Heading::inward;
    return context_->program.place_of(copy.to.front()).device != own ? Heading::outward : Heading::within;
  }

  /// `like` is the command, or the first of a gather's.
  [[nodiscard]] Runs plan(const Command& like, const StridedCopy& copy, const TableFacts& table = {}) const {
    if (shape_->path == KernelPath::bulk) return plan_tiles(copy, kWindowBytes, table);
    if (like.to.size() == 1) return plan_runs(copy, heading_of(like), table);
    Address bits = 0;
    for (const Span& span : like.to) bits |= context_->workspace.address(span);
    return plan_word_runs(copy, bits);
  }

  KernelCommand on_runs(KernelOp op, const Runs& runs) {
    last_runs_ = runs;
    KernelCommand command{};
    command.op = op;
    command.sources = command.destinations = 1;
    command.width = runs.word;
    command.from[0] = pointer_to<std::uint8_t>(memory_->place(std::as_bytes(std::span(&runs, 1))));
    return command;
  }

  std::vector<KernelCommand> rows(const Command& source) {
    std::vector<KernelCommand> parts;
    for_each_launchable(strided_copy(context_->workspace, source, source.to.front()), [&](const StridedCopy& part) {
      KernelCommand& command = parts.emplace_back(on_runs(KernelOp::rows, plan(source, part)));
      command.destinations = 0;
      for (const Span& span : source.to)
        command.to[command.destinations++] = pointer_to<std::uint8_t>(context_->workspace.address(span));
    });
    return parts;
  }

  [[nodiscard]] KernelCommand two_way(Bytes bytes, const std::array<Span, 2>& from,
                                      const std::array<Span, 2>& to) const {
    KernelCommand command{};
    command.op = KernelOp::two_way;
    command.sources = command.destinations = 2;
    command.bytes = bytes;
    std::vector<Address> ends;
    for (std::size_t way = 0; way < from.size(); ++way) {
      command.from[way] = pointer_to<std::uint8_t>(ends.emplace_back(context_->workspace.address(from[way])));
      command.to[way] = pointer_to<std::uint8_t>(ends.emplace_back(context_->workspace.address(to[way])));
    }
    choose_width(command, ends);
    choose_edges(command, ends.front(), command.width);
    return command;
  }

  KernelCommand gather(std::span<const Command> copies) {
    std::vector<RunEnds> table;
    TableFacts facts{RunTable::blocks, copies.size(), 0, context_->workspace.margin() < kVectorBytes};
    for (const auto& copy : copies) {
      table.push_back({context_->workspace.address(copy.from.front()), context_->workspace.address(copy.to.front())});
      facts.bits |= table.back().from | table.back().to;
    }
    KernelCommand command = on_runs(KernelOp::gather, plan(copies.front(), {0, 0, copies.front().bytes}, facts));
    command.from[1] = pointer_to<std::uint8_t>(memory_->place(std::as_bytes(std::span(table))));
    return command;
  }

  KernelCommand line_move(const Command& source) {
    const bool sends = source.op == Op::send;
    const Address payload = context_->workspace.address((sends ? source.from : source.to).front());
    KernelCommand command{};
    command.op = sends ? KernelOp::send : KernelOp::receive;
    command.width = payload % sizeof payload == 0 ? sizeof payload : 1;
    command.bytes = source.bytes;
    command.from[0] = pointer_to<std::uint8_t>(sends ? payload : memory_->lines_of(source));
    command.to[0] = pointer_to<std::uint8_t>(sends ? memory_->lines_of(source) : payload);
    return command;
  }

  /// Sets how a move is tiled, and which blocks start it. `tiles` counts those of the queue so far.
  void share_out(KernelCommand& command, Bytes bytes, unsigned lanes, std::size_t& tiles) const {
    const bool gathers = command.op == KernelOp::gather;
    // A gather also keeps its addresses in registers, and a shifted copy its neighbours' words.
    const unsigned most = gathers || command.shift != 0 ? kKernelUnroll : kLargestUnroll;
    command.unroll = static_cast<std::uint8_t>(is_tunable(command) ? std::min(shape_->unroll, most) : kKernelUnroll);
    if (command.op == KernelOp::sum)
      command.unroll = static_cast<std::uint8_t>(
          command.width == kVectorBytes && command.shift == 0 ? sum_unroll(command.sources) : 1);
    const bool has_narrow_runs = (gathers || command.op == KernelOp::rows) && command.width % kVectorBytes != 0;
    command.streaming = shape_->streaming && !has_narrow_runs;
    command.rotation = static_cast<std::uint32_t>(tiles % lanes);
    const Bytes tile = shape_->tile_bytes(command.unroll) /
                       (shape_->path == KernelPath::bulk || command.width == 0 ? 1 : kVectorBytes / command.width);
    const std::size_t own_tiles = divide_up(bytes, tile);
    if (!gathers && command.op != KernelOp::rows && command.op != KernelOp::read)
      command.busy_lanes = static_cast<std::uint32_t>(std::min<std::size_t>(lanes, own_tiles));
    tiles += own_tiles;
  }

  /// Takes the first of what is left of the queue's commands, a move, and those that go with it.
  std::vector<KernelCommand> take_move(QueueId id, std::span<const Command>& rest, unsigned lanes) {
    const auto take = [&rest](std::size_t count) { return std::exchange(rest, rest.subspan(count)).first(count); };
    const Program& program = context_->program;
    const Command& own = rest.front();
    if (const auto pair = shape_->opposites.find(id); pair != shape_->opposites.end()) {
      const Command& other = std::span(program.queues[pair->second].commands).last(rest.size()).front();
      const std::size_t repeats = program.options.get<KernelOptions>().recopy ? repeats_of(program, *pair) : 1;
      take(2 * repeats - 1);
      KernelCommand both = two_way(own.bytes, {own.from[0], other.from[0]}, {own.to[0], other.to[0]});
      both.recopies = static_cast<std::uint32_t>(repeats - 1);
      return {both};
    }
    const auto taken = take(gather_length(rest));
    if (own.op == Op::swap) return {two_way(own.bytes, {own.from[0], own.to[0]}, {own.to[0], own.from[0]})};
    if (own.shape) return rows(own);
    return {taken.size() > 1 ? gather(taken) : move(own, lanes)};
  }

  std::vector<KernelCommand> compile_queue(QueueId id, unsigned lanes) {
    std::vector<KernelCommand> out;
    std::size_t tiles = 0;
    for (std::span<const Command> rest = context_->program.queues[id].commands; !rest.empty();) {
      const Command& command = rest.front();
      if (command.op == Op::copy || command.op == Op::swap) {
        for (const KernelCommand& part : take_move(id, rest, lanes))
          share_out(out.emplace_back(part), command.bytes, lanes, tiles);
        continue;
      }
      rest = rest.subspan(1);
      if (command.op == Op::send || command.op == Op::receive) {
        out.push_back(line_move(command));
      } else if (command.op == Op::wait) {
        add_wait(command.signal, out);
      } else if (command.op == Op::signal) {
        add_signal(command.signal, out);
      } else {
        add_barrier(lanes, out);
      }
    }
    if (lanes == 1 && moves_vectors(shape_->path)) join_steps(out, shape_->tile_bytes(kKernelUnroll));
    for (auto& command : out) {
      command.lanes = lanes;
      if (command.busy_lanes == 0) command.busy_lanes = lanes;
    }
    return out;
  }

  const SessionContext* context_;
  const KernelShape* shape_;
  const KernelMemory* memory_;
  Address next_slot_;
  std::map<SignalId, Address> slots_;
  std::map<SignalId, std::uint32_t> arrivals_;  // of the signals that this kernel writes
  std::set<SignalId> awaited_elsewhere_;
  std::set<SignalId> polled_gates_;
  Runs last_runs_{};
};

}  // namespace

std::optional<SoleCopy> as_sole_copy(const KernelProgram& program, const KernelShape& shape) {
  const std::span<const KernelCommand> commands = program.commands;
  const bool gated = commands.front().op == KernelOp::gate;
  if (shape.path != KernelPath::vectors || shape.lanes.size() != 1 || commands.size() != (gated ? 3U : 2U))
    return std::nullopt;
  const KernelCommand& copy = commands[gated ? 1 : 0];
  if (copy.op != KernelOp::copy || !is_tunable(copy) || copy.destinations != 1) return std::nullopt;
  SoleCopy sole{};
  sole.from = copy.from[0];
  sole.to = copy.to[0];
  sole.bytes = copy.bytes;
  if (gated) sole.gate = commands.front().host_word;
  sole.relay = commands.front().relay;
  sole.signal = commands.back().host_word;
  sole.counter = commands.back().counter;
  sole.unroll = copy.unroll;
  sole.streaming = copy.streaming;
  sole.head = copy.head;
  sole.tail = copy.tail;
  sole.shift = copy.shift;
  return sole;
}

std::optional<RunsLaunch> as_sole_rows(const KernelProgram& program, const KernelShape& shape) {
  const std::span<const KernelCommand> commands = program.commands;
  const KernelCommand& rows = commands.front();
  if (shape.path != KernelPath::runs || commands.size() != 2 || rows.op != KernelOp::rows || rows.destinations != 1)
    return std::nullopt;
  return RunsLaunch{program.last_runs,
                    nullptr,
                    0,
                    rows.lanes,
                    shape.threads,
                    rows.streaming,
                    {commands.back().counter, commands.back().host_word, 0}};
}

std::optional<LoneMoves> as_lone_moves(const KernelProgram& program, const KernelShape& shape) {
  if (!shape.lone_moves) return std::nullopt;
  const KernelCommand& first = program.commands.front();
  const auto fits = [&first](const KernelCommand& command) {
    if (command.op != first.op) return command.op == KernelOp::signal;
    return command.op != KernelOp::copy || (is_tunable(command) && command.unroll == first.unroll);
  };
  if (!std::ranges::all_of(program.commands, fits)) return std::nullopt;
  const KernelCommand& end = program.commands.back();
  return LoneMoves{first.op, first.unroll, first.streaming, end.arrivals, end.counter, end.host_word};
}

KernelProgram compile_program(const SessionContext& context, const KernelShape& shape, const KernelMemory& memory) {
  return KernelCompiler(context, shape, memory).compile();
}

std::set<std::string> accesses_of(const KernelProgram& program, bool streams_untuned) {
  std::set<std::pair<unsigned, bool>> kinds;
  for (const auto& command : program.commands) {
    const bool has_runs = command.op == KernelOp::gather || command.op == KernelOp::rows;
    const bool streams =
        is_tunable(command) || has_runs ? command.streaming : streams_untuned && command.op != KernelOp::two_way;
    if (command.unroll != 0) kinds.emplace(command.unroll, streams);
  }
  std::set<std::string> texts;
  for (const auto& [unroll, streams] : kinds)
    texts.insert(fmt::format("unroll {}, {}", unroll, streams ? "streaming" : "no hints"));
  return texts;
}

}  // namespace xferlab::executor
