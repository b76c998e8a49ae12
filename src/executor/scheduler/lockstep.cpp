#include "executor/scheduler/lockstep.hpp"

#include <algorithm>

namespace xferlab::executor {

Micros set_up_timeout(const Program& program, Micros timeout) {
  using namespace std::chrono_literals;
  constexpr double kSlowestBytesPerMicrosecond = 500;
  constexpr Micros kForEachTransfer = 1ms;  // which may need a queue pair at each end
  constexpr Micros kForGpus = 30s;          // whose contexts are made at first use
  constexpr Micros kForLibrary = 5min;      // one B200 node has taken a minute to make a communicator
  std::map<std::optional<std::size_t>, double> bytes;
  double most = 0;
  for (const auto& buffer : program.buffers()) {
    const double slowness = buffer.place.device.is_disk() ? 25 : 1;
    most = std::max(most, bytes[buffer.place.device.node] += slowness * static_cast<double>(buffer.bytes));
  }
  const bool gpus =
      std::ranges::any_of(program.buffers(), [](const Buffer& buffer) { return buffer.place.device.is_gpu(); }) ||
      std::ranges::any_of(working_devices(program), &Device::is_gpu);
  const std::size_t transfers = program.share ? program.share->most_transfers : program.transfers().size();
  return timeout + Micros(most / kSlowestBytesPerMicrosecond) + kForEachTransfer * static_cast<double>(transfers) +
         (gpus ? kForGpus : 0s) + (program.delegated ? kForLibrary : 0s);
}

void Lockstep::start(Epoch epoch, Micros time_limit) {
  epoch_ = epoch;
  looks_ = 0;
  awaited_ = share_->imports.size();
  unsent_.clear();
  for (const auto& one : share_->exports) unsent_.push_back(&one);
  team_->meet(time_limit);
}

void Lockstep::relay() {
  Messenger& messenger = team_->messenger();
  std::erase_if(unsent_, [&](const Export* one) {
    if (workspace_->read(one->signal) != epoch_) return false;
    for (const std::size_t node : one->nodes) messenger.send(node, Topic::signal, std::to_string(one->shared));
    return true;
  });
  for (; awaited_ > 0; --awaited_) {
    const auto message = messenger.receive(Topic::signal);
    if (!message) break;
    workspace_->write(share_->imports.at(to_unsigned(message->text).value_or(0)), epoch_);
  }
  // Seldom, so that a short run is not slowed by it.
  constexpr unsigned kLooksBetweenChecks = 4096;
  if (++looks_ % kLooksBetweenChecks == 0) team_->check();
}

Slowest Lockstep::finish(Micros total, Micros submit, Micros time_limit, const Team::Work& meanwhile) {
  const auto node = static_cast<int>(share_->node);
  std::vector<NodeFigure> figures{{total.count(), node}, {submit.count(), node}};
  team_->greatest(figures, time_limit, meanwhile);
  return {Micros(figures[0].value), Micros(figures[1].value), static_cast<std::size_t>(figures[0].node)};
}

}  // namespace xferlab::executor
