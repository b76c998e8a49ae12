#include "engine/cpu/cpu_engine.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <map>
#include <thread>

#include "engine/cpu/cpu_queue.hpp"

namespace xferlab {
namespace {

struct LaneRef {
  CpuQueue* queue = nullptr;
  std::size_t lane = 0;
};

class CpuQueues final : public QueueSet {
 public:
  CpuQueues(const RoundContext& round, const Numa& numa, HostClock& clock)
      : numa_(&numa), clock_(&clock), timeout_(round.timeout), queues_(round.plan.queues.size()) {
    std::map<std::size_t, std::vector<LaneRef>> lanes_by_node;
    for (const QueueId id : round.queues) {
      const Queue& queue = round.plan.queues[id];
      queues_[id] = std::make_unique<CpuQueue>(queue, round.workspace);
      for (std::size_t lane = 0; lane < queues_[id]->lanes(); ++lane, ++lane_count_) {
        lanes_by_node[queue.device.index].push_back({queues_[id].get(), lane});
      }
    }
    std::map<unsigned, std::vector<LaneRef>> work;
    const auto own = static_cast<unsigned>(sched_getcpu());
    for (const auto& [node, lanes] : lanes_by_node) {
      // The submitting thread's processor is the last to get a worker.
      std::vector<unsigned> processors = numa.nodes()[node].processors;
      std::ranges::stable_partition(processors, [own](unsigned processor) { return processor != own; });
      for (std::size_t i = 0; i < lanes.size(); ++i) work[processors[i % processors.size()]].push_back(lanes[i]);
    }
    if (work.contains(own)) shared_core_ = clock.share_core();
    for (auto& [processor, lanes] : work) {
      threads_.emplace_back(
          [this, at = processor, mine = std::move(lanes)](const std::stop_token& stop) { serve(stop, at, mine); });
    }
  }

  void submit(const Submission& submission, Epoch epoch) override {
    queues_[submission.queue]->publish(epoch, submission.last);
  }

  bool idle() override {
    return std::ranges::all_of(queues_, [](const auto& queue) { return !queue || queue->idle(); });
  }

  void wake() override {
    set_mode(Mode::awake);
    if (!clock_->wait_until([this] { return spinning_ == threads_.size(); },
                            clock_->now() + std::max(timeout_, kLeastWakeTime))) {
      throw Timeout("the workers of engine cpu did not start");
    }
  }

  void rest() override {
    set_mode(Mode::resting);
    clock_->wait_until([this] { return spinning_ == 0; }, clock_->now() + timeout_);
  }

  bool halt() override {
    threads_.clear();
    return true;
  }

  std::optional<std::size_t> commands_taken(QueueId queue) override { return queues_[queue]->commands_done(); }

  [[nodiscard]] std::string mechanism() const override {
    return fmt::format("{} on {}", counted(lane_count_, "worker"),
                       counted(threads_.size(), unpinned_ ? "unpinned thread" : "pinned thread"));
  }

 private:
  enum class Mode : std::uint8_t { resting, awake, stopping };
  static constexpr Micros kLeastWakeTime = std::chrono::seconds(1);

  void set_mode(Mode mode) {
    mode_ = mode;
    mode_.notify_all();
  }

  void serve(const std::stop_token& stop, unsigned processor, const std::vector<LaneRef>& lanes) {
    const std::stop_callback on_stop(stop, [this] { set_mode(Mode::stopping); });
    if (!numa_->pin(processor)) unpinned_ = true;
    const unsigned patience = shared_core_ ? 8 : 4096;
    for (mode_.wait(Mode::resting); mode_ != Mode::stopping; mode_.wait(Mode::resting)) {
      ++spinning_;
      for (unsigned idle_passes = 0; mode_.load(std::memory_order_relaxed) == Mode::awake;) {
        bool moved = false;
        for (const auto& [queue, lane] : lanes) moved = queue->advance(lane) || moved;
        idle_passes = moved ? 0 : idle_passes + 1;
        if (idle_passes > patience) {
          std::this_thread::yield();
        } else if (!moved) {
          relax();
        }
      }
      --spinning_;
    }
  }

  const Numa* numa_;
  HostClock* clock_;
  Micros timeout_;
  std::vector<std::unique_ptr<CpuQueue>> queues_;  // by QueueId; null for other engines' queues
  std::size_t lane_count_ = 0;
  Guard shared_core_;
  std::atomic<Mode> mode_ = Mode::resting;
  std::atomic<std::size_t> spinning_ = 0;
  std::atomic<bool> unpinned_ = false;
  std::vector<std::jthread> threads_;  // last, so that they stop before the rest is destroyed
};

}  // namespace

Capabilities CpuEngine::capabilities() {
  Capabilities can;
  can.fan_out = kUnlimited;
  can.max_sources = kMaxTerms;
  can.fills = true;
  can.reads = true;
  can.swap_alignment = 1;
  can.max_workers = 4096;
  can.max_waiting_workers = 16384;  // beyond this, polling the lanes would be most of what is timed
  return can;
}

std::unique_ptr<QueueSet> CpuEngine::prepare(const RoundContext& round) {
  return std::make_unique<CpuQueues>(round, *numa_, *clock_);
}

}  // namespace xferlab
