#include "engine/gpu/kernel_engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <utility>

#include "engine/gpu/kernel_program.hpp"

namespace xferlab {
namespace {

/// The kernel of one GPU.
class DeviceKernel {
 public:
  DeviceKernel(const RoundContext& round, Device device, GpuRuntime& runtime)
      : shape_(choose_shape(
            round.plan, round.queues, [&](unsigned threads) { return runtime.resident_blocks(device, threads); },
            runtime.facts().gpus[device.index].cheap_block_release)),
        parked_(runtime.allocate({host(0), MemoryKind::coherent}, kSignalStride)),
        stream_(runtime.open_stream(device)) {
    const auto place = [&](std::span<const std::byte> bytes) {
      Allocation allocation = runtime.allocate({device}, bytes.size());
      runtime.upload(device, allocation.get(), bytes);
      return allocation;
    };
    scratch_ = place(std::vector<std::byte>(scratch_bytes(round.plan, round.queues)));
    const KernelProgram program = compile_program(round, shape_, address_of(scratch_.get()));
    commands_ = place(std::as_bytes(std::span(program.commands)));
    launch_.commands = pointer_to<KernelCommand>(address_of(commands_.get()));
    launch_.stride = static_cast<std::uint32_t>(program.stride);
    launch_.queues = static_cast<std::uint32_t>(round.queues.size());
    launch_.lanes = std::ranges::max(shape_.lanes);
    launch_.threads = shape_.threads;
    launch_.parked = pointer_to<std::uint32_t>(address_of(parked_.get()));
    *launch_.parked = 0;
  }

  /// The first submission of a run starts every queue; those not yet due are held by their own waits.
  void start(Epoch epoch) {
    if (std::exchange(launch_.epoch, epoch) != epoch) stream_->launch(launch_);
  }

  [[nodiscard]] bool parked(Epoch epoch) const { return std::atomic_ref(*launch_.parked).load() == epoch; }
  [[nodiscard]] bool idle() const { return stream_->idle(); }
  [[nodiscard]] const KernelShape& shape() const { return shape_; }

 private:
  KernelShape shape_;
  Allocation parked_;
  Allocation scratch_;
  Allocation commands_;
  std::unique_ptr<Stream> stream_;
  KernelLaunch launch_{};
};

class KernelQueues final : public QueueSet {
 public:
  KernelQueues(const RoundContext& round, GpuRuntime& runtime) : kernel_of_(round.plan.queues.size()) {
    std::map<Device, std::vector<QueueId>> by_device;
    for (const QueueId id : round.queues) by_device[round.plan.queues[id].device].push_back(id);
    for (const auto& [device, queues] : by_device) {
      kernels_.push_back(std::make_unique<DeviceKernel>(
          RoundContext{round.plan, queues, round.workspace, round.timeout}, device, runtime));
      for (const QueueId id : queues) kernel_of_[id] = kernels_.back().get();
    }
  }

  void submit(const Submission& submission, Epoch epoch) override { kernel_of_[submission.queue]->start(epoch); }

  bool idle() override {
    return std::ranges::all_of(kernels_, [](const auto& kernel) { return kernel->idle(); });
  }

  bool parked(Epoch epoch) override {
    return std::ranges::all_of(kernels_, [epoch](const auto& kernel) { return kernel->parked(epoch); });
  }

  /// For the blocks that start after the one that reports.
  [[nodiscard]] Micros settle_time() const override { return Micros(30); }

  [[nodiscard]] std::string mechanism() const override {
    std::size_t blocks = 0;
    unsigned threads = 0;
    bool uniform = true;
    for (const auto& kernel : kernels_) {
      const KernelShape& shape = kernel->shape();
      blocks = std::accumulate(shape.lanes.begin(), shape.lanes.end(), blocks);
      uniform = uniform && (threads == 0 || threads == shape.threads);
      threads = std::max(threads, shape.threads);
    }
    return fmt::format("{}; {} of {}{} threads", counted(kernels_.size(), "kernel"), counted(blocks, "block"),
                       uniform ? "" : "up to ", threads);
  }

 private:
  std::vector<std::unique_ptr<DeviceKernel>> kernels_;
  std::vector<DeviceKernel*> kernel_of_;  // by QueueId
};

}  // namespace

Capabilities KernelEngine::capabilities(GpuRuntime& runtime, Device device) {
  Capabilities can;
  can.fan_out = kMaxKernelEnds;
  can.max_sources = kMaxKernelEnds;
  can.fills = true;
  can.reads = true;
  can.swap_alignment = 1;
  can.shares_completion = true;
  can.max_workers = kMaxLanes;
  can.max_waiting_workers = runtime.resident_blocks(device, kSmallestBlock);
  return can;
}

std::unique_ptr<QueueSet> KernelEngine::prepare(const RoundContext& round) {
  return std::make_unique<KernelQueues>(round, *runtime_);
}

}  // namespace xferlab
