#include "executor/engines/gpu/kernel_puts.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstring>

namespace xferlab::executor {
namespace {

class GpuPutKernel final : public PutKernel {
 public:
  GpuPutKernel(GpuRuntime& runtime, Device device, Allocation words)
      : runtime_(&runtime), device_(device), words_(std::move(words)), stream_(runtime.open_stream(device)) {}

  [[nodiscard]] Address words() const override { return address_of(words_.get()); }
  std::uint64_t read(Address word) override { return std::atomic_ref(*pointer_to<std::uint64_t>(word)).load(); }
  void write(Address word, std::uint64_t value) override {
    std::atomic_ref(*pointer_to<std::uint64_t>(word)).store(value);
  }

  std::uint32_t load(const PutProgram& program, Scope scope, std::optional<std::size_t> block) override {
    const GpuFacts& facts = runtime_->facts().gpus[device_.index];
    std::size_t threads = scope == Scope::warp ? facts.warp_threads : block.value_or(kUsualBlock);
    if (scope == Scope::thread) threads = 1;
    // Issuers wait for one another. This many fit on any GPU, whatever registers the compiler has given them.
    const std::size_t most = facts.info.compute_units * std::max<std::size_t>(1, kUsualBlock / threads);
    if (program.first_steps.size() > most)
      throw Unsupported(fmt::format("{} issuers are more than the {} that {} can hold", program.first_steps.size(),
                                    most, to_string(device_)));
    steps_ = runtime_->place(device_, std::as_bytes(std::span(program.steps)));
    first_steps_ = runtime_->place(device_, std::as_bytes(std::span(program.first_steps)));
    return static_cast<std::uint32_t>(threads);
  }

  void launch(sdma::PutLaunch launch) override {
    launch.steps = pointer_to<sdma::PutStep>(address_of(steps_.get()));
    launch.first_steps = pointer_to<std::uint32_t>(address_of(first_steps_.get()));
    stream_->launch(launch);
  }

  bool idle() override { return stream_->idle(); }
  double ticks_per_us() override { return runtime_->ticks_per_us(device_); }

 private:
  GpuRuntime* runtime_;
  Device device_;
  Allocation words_;
  Allocation steps_;
  Allocation first_steps_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

std::unique_ptr<PutKernel> KernelPuts::open(Device device, Bytes word_bytes) {
  Allocation words = uncached_(device, word_bytes);
  std::memset(words.get(), 0, word_bytes);
  return std::make_unique<GpuPutKernel>(*runtime_, device, std::move(words));
}

}  // namespace xferlab::executor
