#include "executor/engines/nccl/calls.hpp"

#include <algorithm>

namespace xferlab::executor::nccl {
namespace {

DataType data_type(ElementType type) {
  if (type == ElementType::f32) return DataType::float32;
  return type == ElementType::f16 ? DataType::float16 : DataType::bfloat16;
}

class CallMaker {
 public:
  CallMaker(const Program& program, const Queue& queue, const Workspace& workspace, const Arena* symmetric)
      : program_(&program), workspace_(&workspace), symmetric_(symmetric), device_(queue.device) {
    for (const Device member : members_of(program)) numbers_.emplace(member, numbers_.size());
  }

  void add_exchanges(const Command& command, Stage& stage) const {
    const Span from = command.from.front();
    const Span to = command.to.front();
    if (command.op != Op::receive)
      stage.push_back({CallKind::send, workspace_->address(from), 0, command.bytes, DataType::uint8, number_of(to)});
    if (command.op != Op::send)
      stage.push_back({CallKind::receive, 0, workspace_->address(to), command.bytes, DataType::uint8, number_of(from)});
  }

  /// `own` is the rank's copy or sum for itself, or else its one send or receive. It gives the rank's own chunk of
  /// each buffer, and the function takes their starts.
  [[nodiscard]] Call collective(CallKind kind, const Command& own) const {
    using enum CallKind;
    const bool sends = own.op != Op::receive;
    const bool receives = own.op != Op::send;
    const Bytes before_own = numbers_.at(device_) * own.bytes;
    const bool chunked_input = kind == all_to_all || kind == scatter || kind == reduce_scatter || kind == all_reduce;
    const bool chunked_output = kind == all_to_all || kind == gather || kind == all_gather || kind == all_reduce;
    // The library may check the pointer that the rank has no use for. In a window it finds the root's buffer by it.
    const auto start = [&](const Span& span, bool is_own, bool chunked) -> Address {
      if (!is_own && symmetric_ == nullptr) return 0;
      return (is_own ? workspace_->address(span) : symmetric_->address(*workspace_, span)) - (chunked ? before_own : 0);
    };
    const Address from = start(own.from.front(), sends, chunked_input);
    const Address to = start(own.to.front(), receives, chunked_output);
    Call call{kind,      from != 0 ? from : to, to != 0 ? to : from,
              own.bytes, DataType::uint8,       number_of((sends ? own.to : own.from).front())};
    if (kind == reduce || kind == reduce_scatter || kind == all_reduce) {
      const ElementType type = program_->schedule->numbers.type;
      call.type = data_type(type);
      call.count = own.bytes / element_bytes(type) * (kind == all_reduce ? numbers_.size() : 1);
    }
    return call;
  }

 private:
  [[nodiscard]] int number_of(const Span& span) const {
    return static_cast<int>(numbers_.at(program_->place_of(span).device));
  }

  const Program* program_;
  const Workspace* workspace_;
  const Arena* symmetric_;
  Device device_;
  std::map<Device, std::size_t> numbers_;
};

}  // namespace

bool copies_own_chunks(const Program& program) {
  return std::ranges::any_of(program.queues.front().commands, [](const Command& one) { return one.op == Op::copy; });
}

std::vector<Device> members_of(const Program& program) {
  std::map<std::size_t, Device> by_rank;
  for (const Buffer& buffer : program.buffers()) by_rank[buffer.rank.value_or(0)] = buffer.place.device;
  std::vector<Device> members;
  members.reserve(by_rank.size());
  for (const auto& [rank, device] : by_rank) members.push_back(device);
  return members;
}

std::optional<CallKind> function_for(const Program& program, const Library& library) {
  const auto provided = [](bool there, CallKind kind) { return there ? std::optional(kind) : std::nullopt; };
  switch (program.delegated.value_or(Pattern::none)) {
    case Pattern::all_gather:
      return CallKind::all_gather;
    case Pattern::broadcast:
      return CallKind::broadcast;
    case Pattern::reduce:
      return CallKind::reduce;
    case Pattern::reduce_scatter:
      return CallKind::reduce_scatter;
    case Pattern::all_reduce:
      return CallKind::all_reduce;
    case Pattern::all_to_all:
      return provided(library.all_to_all.address != nullptr && copies_own_chunks(program), CallKind::all_to_all);
    case Pattern::gather:
      return provided(library.gather.address != nullptr, CallKind::gather);
    case Pattern::scatter:
      return provided(library.scatter.address != nullptr, CallKind::scatter);
    default:
      return std::nullopt;
  }
}

std::vector<Stage> stages_of(const Program& program, const Queue& queue, std::optional<CallKind> function,
                             const Workspace& workspace, const Arena* symmetric) {
  const CallMaker maker(program, queue, workspace, symmetric);
  std::vector<Stage> stages;
  const auto& commands = queue.commands;
  for (auto first = commands.begin();
       (first = std::ranges::find_if(first, commands.end(), &Command::moves_data)) != commands.end();) {
    const auto last = std::ranges::find_if_not(first, commands.end(), &Command::moves_data);
    Stage& stage = stages.emplace_back();
    if (function) {
      const auto own = std::ranges::find(first, last, Op::copy, &Command::op);
      stage.push_back(maker.collective(*function, own != last ? *own : *first));
    } else {
      std::for_each(first, last, [&](const Command& command) { maker.add_exchanges(command, stage); });
    }
    first = last;
  }
  return stages;
}

const char* function_name(CallKind kind, const Library& library) {
  return std::array{library.send.name,       library.receive.name,   library.all_gather.name,
                    library.all_to_all.name, library.broadcast.name, library.gather.name,
                    library.scatter.name,    library.reduce.name,    library.reduce_scatter.name,
                    library.all_reduce.name}
      .at(static_cast<std::size_t>(kind));
}

void issue(const Call& call, const Library& library, Comm comm, void* stream) {
  const auto [kind, from_address, to_address, count, type, peer] = call;
  const void* from = pointer_to(from_address);
  void* to = pointer_to(to_address);
  switch (kind) {
    case CallKind::send:
      library.call(library.send, from, count, type, peer, comm, stream);
      break;
    case CallKind::receive:
      library.call(library.receive, to, count, type, peer, comm, stream);
      break;
    case CallKind::all_gather:
      library.call(library.all_gather, from, to, count, type, comm, stream);
      break;
    case CallKind::all_to_all:
      library.call(library.all_to_all, from, to, count, type, comm, stream);
      break;
    case CallKind::broadcast:
      library.call(library.broadcast, from, to, count, type, peer, comm, stream);
      break;
    case CallKind::gather:
      library.call(library.gather, from, to, count, type, peer, comm, stream);
      break;
    case CallKind::scatter:
      library.call(library.scatter, from, to, count, type, peer, comm, stream);
      break;
    case CallKind::reduce:
      library.call(library.reduce, from, to, count, type, RedOp::sum, peer, comm, stream);
      break;
    case CallKind::reduce_scatter:
      library.call(library.reduce_scatter, from, to, count, type, RedOp::sum, comm, stream);
      break;
    case CallKind::all_reduce:
      library.call(library.all_reduce, from, to, count, type, RedOp::sum, comm, stream);
      break;
  }
}

}  // namespace xferlab::executor::nccl
