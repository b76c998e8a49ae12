#include "api/binding/launcher.hpp"

#include <algorithm>

namespace xferlab::binding {
namespace {

std::set<std::size_t> gpus_of_waiting_kernels(const Program& program) {
  std::set<std::size_t> gpus;
  for (const Queue& queue : program.queues) {
    // A gate is open before the kernel starts. The number of blocks is not known yet, so any barrier may be a wait.
    const auto waits = [&program](const Command& command) {
      return (command.op == Op::wait && !program.is_gate(command)) || command.op == Op::receive ||
             command.op == Op::barrier;
    };
    if (queue.engine->runs_on == RunsOn::compute_units && std::ranges::any_of(queue.commands, waits))
      gpus.insert(queue.device.index);
  }
  return gpus;
}

/// A kernel starts all of its queues at once, and so may wait for work that is submitted later. In the caller's
/// process that work may land behind it, in the same hardware queue. Only the host could then end the wait.
bool may_wait_for_ever(const executor::Handover& handover, const std::set<std::size_t>& waiting_kernels) {
  return std::ranges::any_of(waiting_kernels, [&handover](std::size_t gpu) {
    return std::ranges::count(handover.streams, gpu, &executor::NativeStream::gpu) > 1;
  });
}

/// A ring behind a gate is full for as long as the caller's stream is busy, which is no fault.
Micros patience_for(const Program& program, Micros timeout) {
  const auto is_gated_ring = [&program](const Queue& queue) {
    return queue.engine->runs_on == RunsOn::copy_engines && program.is_gate(queue.commands.front());
  };
  return std::ranges::any_of(program.queues, is_gated_ring) ? Micros(std::chrono::hours(24)) : timeout;
}

}  // namespace

Launcher::Launcher(const BoundCase& bound, const std::shared_ptr<const BoundMemory>& memory,
                   std::optional<std::size_t> max_blocks)
    : bound_(&bound),
      program_(bound.within(max_blocks)),
      waiting_kernels_(gpus_of_waiting_kernels(program_)),
      session_(
          *bound.machine, program_, [&] { return make_workspace(bound, program_, memory); },
          patience_for(program_, bound.settings.timeout), never_, executor::Purpose::serving),
      handover_(session_.handover()) {
  if (handover_ && may_wait_for_ever(*handover_, waiting_kernels_)) handover_.reset();
}

void Launcher::launch(const copies::CallStream* stream, LaunchEnd& last) {
  if (stream == nullptr) return session_.serve(bound_->settings.timeout);
  // Before the turn is taken, or other plans would wait for this stream too.
  if (!handover_) (*stream)->synchronize();
  const GpuTurns turns(waiting_kernels_);
  std::vector<LaunchEnd> earlier = turns.earlier();
  if (std::ranges::count(earlier, last) == 0) earlier.push_back(last);
  for (const LaunchEnd& end : earlier) {
    if (end) handover_ ? (*stream)->follow(*end) : end->wait();
  }
  if (handover_) {
    hand_over(*stream, *handover_, last);
  } else {
    const executor::ScopedHandle visit =
        bound_->runtime != nullptr ? bound_->runtime->visit(gpu(stream->gpu())) : nullptr;
    session_.serve(bound_->settings.timeout);
  }
  turns.pass_on(last);
}

/// Nothing waits at a closed gate on a stream, and each wait is submitted after what it waits for. So streams that
/// share a hardware queue cannot block one another, and no kernel holds compute units before its turn.
void Launcher::hand_over(const copies::CallStream& stream, const executor::Handover& handover, LaunchEnd& last) {
  const auto epoch = static_cast<executor::Epoch>(session_.runs() + 1);
  const auto borrow = [](const executor::NativeStream& own) { return copies::guest().borrow(own.gpu, own.handle); };
  for (const executor::Address gate : handover.gates) stream->stream().signal(gate, epoch);
  last = stream->record();
  for (const auto& own : handover.streams) borrow(own)->follow(*last);
  {
    const executor::ScopedHandle visit = bound_->runtime->visit(gpu(stream.gpu()));  // the engines choose other GPUs
    session_.enqueue();
  }
  for (const auto& own : handover.streams) {
    const auto end = borrow(own)->record();
    stream->follow(*end);
  }
  for (const executor::Address completion : handover.completions) stream->stream().wait(completion, epoch);
  last = stream->record();
}

}  // namespace xferlab::binding
