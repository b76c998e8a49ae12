#include "machine/gpu_load.hpp"

#include <atomic>
#include <thread>

namespace xferlab::machine {
namespace {

class GpuLoad final : public Load {
 public:
  GpuLoad(executor::GpuRuntime& runtime, Device device, LoadKind kind)
      : counter_(runtime.place(device, std::vector<std::byte>(sizeof(std::uint64_t)))),
        progress_(runtime.allocate({host(0), MemoryKind::coherent}, kSignalStride)),
        stream_(runtime.open_stream(device)) {
    const bool streams = kind == LoadKind::memory;
    const std::size_t blocks_on_a_unit = streams ? 64 : 192;
    const std::size_t blocks = round_up(runtime.facts().gpus[device.index].info.compute_units * blocks_on_a_unit,
                                        executor::kLoadBlocksPerReport);
    if (streams) buffer_ = runtime.allocate({device}, 2 * blocks * executor::kLoadBlockBytes);
    launch_ = {streams ? executor::LoadWork::stream : executor::LoadWork::multiply, static_cast<std::uint32_t>(blocks),
               executor::pointer_to<std::uint8_t>(executor::address_of(buffer_.get())),
               executor::pointer_to<std::uint64_t>(executor::address_of(counter_.get())),
               executor::pointer_to<std::uint64_t>(executor::address_of(progress_.get()))};
    *launch_.progress = 0;
    feeder_ = std::jthread([this](const std::stop_token& stop) { feed(stop); });
  }

  std::uint64_t progress() override { return std::atomic_ref(*launch_.progress).load(); }

  std::uint64_t gaps() override {
    if (failed_) throw RunError("the load failed: " + failure_);
    if (is_dry()) ++gaps_;
    return gaps_;
  }

 private:
  /// Enough to ride out a pause of the feeding thread, and few enough to end soon.
  static constexpr std::uint64_t kKernelsAhead = 32;
  static constexpr std::chrono::microseconds kNap{500};

  /// Reports of the last blocks can overtake one another, so the last kernel does not count as work left.
  bool is_dry() { return progress() + launch_.blocks > launched_; }

  void feed(const std::stop_token& stop) {
    try {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(kNap)) {
        if (is_dry()) ++gaps_;
        for (; launched_ < progress() + kKernelsAhead * launch_.blocks && !stop.stop_requested();
             launched_ += launch_.blocks)
          stream_->launch(launch_);
      }
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
      while (!stream_->idle() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(kNap);
    } catch (const RunError& error) {
      failure_ = error.what();
      failed_ = true;
    }
  }

  executor::Allocation counter_;
  executor::Allocation progress_;
  executor::Allocation buffer_;
  std::unique_ptr<executor::Stream> stream_;
  executor::LoadLaunch launch_{};
  std::atomic<std::uint64_t> launched_ = 0;  // blocks
  std::atomic<std::uint64_t> gaps_ = 0;
  std::atomic<bool> failed_ = false;
  std::string failure_;
  std::jthread feeder_;  // last, so that it stops before the rest is destroyed
};

}  // namespace

std::unique_ptr<Load> start_gpu_load(executor::GpuRuntime& runtime, Device device, LoadKind kind) {
  return std::make_unique<GpuLoad>(runtime, device, kind);
}

}  // namespace xferlab::machine
