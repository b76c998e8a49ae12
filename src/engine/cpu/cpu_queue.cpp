#include "engine/cpu/cpu_queue.hpp"

#include <algorithm>

#include "engine/cpu/moves.hpp"

namespace xferlab {

CpuQueue::CpuQueue(const Queue& queue, Workspace& workspace)
    : steps_(queue.commands.size()), lanes_(queue.workers.value_or(1)) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Command& command = queue.commands[i];
    Step& step = steps_[i];
    step.op = command.op;
    step.bytes = command.bytes;
    step.word = pointer_to<std::uint64_t>(workspace.signal_address(command.signal));
    for (const auto& span : command.from) step.from.push_back(pointer_to(workspace.address(span)));
    for (const auto& span : command.to) step.to.push_back(pointer_to(workspace.address(span)));
  }
}

void CpuQueue::publish(Epoch epoch, std::size_t last) {
  published_.store((epoch - 1) * steps_.size() + last, std::memory_order_release);
}

bool CpuQueue::advance(std::size_t lane) {
  auto& position = lanes_[lane].position;
  const std::uint64_t start = position.load(std::memory_order_relaxed);
  const std::uint64_t end = published_.load(std::memory_order_acquire);
  std::uint64_t at = start;
  while (at < end && try_step(steps_[at % steps_.size()], lane, at / steps_.size() + 1)) {
    position.store(++at, std::memory_order_release);
  }
  return at != start;
}

bool CpuQueue::idle() const {
  const std::uint64_t end = published_.load(std::memory_order_relaxed);
  return std::ranges::all_of(lanes_,
                             [end](const Lane& lane) { return lane.position.load(std::memory_order_acquire) == end; });
}

std::size_t CpuQueue::commands_done() const {
  const std::uint64_t end = published_;
  std::uint64_t slowest = end;
  for (const auto& lane : lanes_) slowest = std::min(slowest, lane.position.load());
  return end == 0 ? 0 : slowest - (end - 1) / steps_.size() * steps_.size();
}

bool CpuQueue::arrives_last(Step& step, std::uint64_t epoch) const {
  return lanes() == 1 || step.arrivals.fetch_add(1, std::memory_order_acq_rel) + 1 == epoch * lanes();
}

bool CpuQueue::try_step(Step& step, std::size_t lane, std::uint64_t epoch) {
  switch (step.op) {
    case Op::wait:
      return std::atomic_ref(*step.word).load(std::memory_order_acquire) >= epoch;
    case Op::signal:
      if (arrives_last(step, epoch)) std::atomic_ref(*step.word).store(epoch, std::memory_order_release);
      return true;
    case Op::barrier: {
      bool& waiting = lanes_[lane].at_barrier;
      if (!waiting) step.arrivals.fetch_add(1, std::memory_order_acq_rel);
      waiting = step.arrivals.load(std::memory_order_acquire) < epoch * lanes();
      return !waiting;
    }
    default:
      move_slice(step, lane, epoch);
      return true;
  }
}

void CpuQueue::move_slice(Step& step, std::size_t lane, std::uint64_t epoch) {
  constexpr Bytes kCacheLine = 64;
  const Bytes slice = round_up(divide_up(step.bytes, lanes()), kCacheLine);
  const Bytes begin = std::min(step.bytes, lane * slice);
  const Bytes end = std::min(step.bytes, begin + slice);
  if (step.op == Op::swap) {
    swap_range(step.from.front(), step.to.front(), begin, end);
  } else if (!step.to.empty()) {
    copy_range(step.from, step.to, begin, end);
  } else {
    step.checksum += read_range(step.from, begin, end);
    if (arrives_last(step, epoch)) std::atomic_ref(*step.word).store(step.checksum.exchange(0));
  }
}

}  // namespace xferlab
