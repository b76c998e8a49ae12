#include "executor/engines/gpu/kernel_engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <numeric>
#include <thread>
#include <utility>

#include "executor/engines/gpu/kernel_program.hpp"
#include "executor/engines/gpu/launch_options.hpp"
#include "executor/engines/gpu/line_buffers.hpp"
#include "executor/engines/gpu/stopwatch.hpp"
#include "parser/hardware.hpp"

namespace xferlab::executor {
namespace {

using Tallies = std::array<std::uint64_t, kTallies>;

GpuRoom room_on(GpuRuntime& runtime, Device device, bool bulk) {
  constexpr Bytes kTensorRowBytes = 128;
  const GpuFacts& facts = runtime.facts().gpus[device.index];
  const bool nvidia = facts.cheap_block_release;
  return {.resident_blocks = [&runtime, device](
                                 KernelPath path,
                                 unsigned threads) { return runtime.resident_blocks(device, path, threads); },
          .large_grids = nvidia,
          .streams = nvidia,
          .bulk_alignment = nvidia ? kVectorBytes : kTensorRowBytes,
          .sole_threads = parser::hardware().chip_named(facts.info.model).copy_block_threads.value_or(kUsualBlock),
          .pairs_opposites = nvidia,
          .bulk = bulk};
}

/// The kernel of one GPU.
class DeviceKernel {
 public:
  DeviceKernel(const SessionContext& context, Device device, GpuRuntime& runtime, bool bulk, const LineBuffers& lines,
               std::vector<Address> stream_gates)
      : stream_gates_(std::move(stream_gates)),
        is_graph_(is_graph(context.program.options)),
        runtime_(&runtime),
        device_(device),
        shape_(choose_shape(context.program, context.queues, room_on(runtime, device, bulk))),
        mailbox_(runtime.allocate({host(0), MemoryKind::coherent}, kSignalStride)),
        stream_(runtime.open_stream(device)) {
    const auto place = [&](std::span<const std::byte> bytes) {
      return address_of(memory_.emplace_back(runtime.place(device, bytes)).get());
    };
    const KernelProgram program =
        compile_program(context, shape_, {place, [&lines](const Command& command) { return lines.of(command); }});
    const auto has = [&program](KernelOp op) {
      return std::ranges::count(program.commands, op, &KernelCommand::op) != 0;
    };
    gathers_ = has(KernelOp::gather);
    accesses_ = accesses_of(program, room_on(runtime, device, bulk).streams);
    launch_.commands = pointer_to<KernelCommand>(place(std::as_bytes(std::span(program.commands))));
    launch_.stride = static_cast<std::uint32_t>(program.stride);
    launch_.queues = static_cast<std::uint32_t>(context.queues.size());
    launch_.lanes = std::ranges::max(shape_.lanes);
    launch_.threads = shape_.threads;
    launch_.path = shape_.path;
    launch_.lone = as_lone_moves(program, shape_).value_or(LoneMoves{});
    launch_.sole = as_sole_copy(program, shape_).value_or(SoleCopy{});
    if (!is_graph_) sole_rows_ = as_sole_rows(program, shape_);
    if (moves_vectors(shape_.path) && has(KernelOp::rows)) manner_ = "; rows as one run of words";
    if (!shape_.opposites.empty()) manner_ += "; both ways in step";
    if (std::ranges::any_of(program.commands, &KernelCommand::recopies)) manner_ += ", each tile recopied";
    if (shape_.short_blocks && launch_.lone.op != KernelOp::end) {
      end_signal_ = address_of(std::exchange(launch_.lone.signal, nullptr));
      launch_.sole.signal = nullptr;
      manner_ = "; its stream signals";
    }
    launch_.mailbox = pointer_to<KernelMailbox>(address_of(mailbox_.get()));
    *launch_.mailbox = {};
    if (!moves_vectors(shape_.path))
      launch_.tallies = pointer_to<std::uint64_t>(place(std::vector<std::byte>(sizeof(Tallies))));
  }

  /// The first submission of a run starts every queue; those not yet due are held by their own waits.
  void start(Epoch epoch) {
    if (std::exchange(launch_.epoch, epoch) == epoch) return;
    for (const Address gate : stream_gates_) stream_->wait(gate, epoch);
    if (is_timed()) stream_->mark(Mark::start);
    if (sole_rows_) {
      sole_rows_->end.epoch = epoch;
      stream_->launch(*sole_rows_);
    } else {
      is_graph_ ? stream_->launch_graph() : stream_->launch(launch_);
    }
    if (is_timed()) stream_->mark(Mark::end);
    if (end_signal_) stream_->signal(*end_signal_, epoch);
  }

  /// A run's number is an argument of the kernel.
  void rearm(Epoch epoch) {
    if (!is_graph_) return;
    KernelLaunch next = launch_;
    next.epoch = epoch;
    stream_->set_graph(next);
  }

  [[nodiscard]] bool is_timed() const { return !stream_gates_.empty(); }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] Stream& stream() const { return *stream_; }

  [[nodiscard]] bool parked(Epoch epoch) const {
    return is_timed() || std::atomic_ref(launch_.mailbox->parked).load() == epoch;
  }
  [[nodiscard]] bool idle() const { return stream_->idle(); }
  void give_up() const { std::atomic_ref(launch_.mailbox->give_up).store(1); }
  [[nodiscard]] const KernelShape& shape() const { return shape_; }
  [[nodiscard]] bool gathers() const { return gathers_; }
  [[nodiscard]] const std::set<std::string>& accesses() const { return accesses_; }
  [[nodiscard]] const std::string& manner() const { return manner_; }

  /// Adds what the kernel has counted in one run.
  void add_tallies(Tallies& sums) const {
    if (launch_.tallies == nullptr || launch_.epoch == 0) return;
    Tallies own{};
    runtime_->download(device_, pointer_to(address_of(launch_.tallies)), std::as_writable_bytes(std::span(own)));
    for (std::size_t i = 0; i < own.size(); ++i) sums.at(i) += own.at(i) / launch_.epoch;
  }

 private:
  std::vector<Address> stream_gates_;
  bool is_graph_;
  GpuRuntime* runtime_;
  Device device_;
  KernelShape shape_;
  Allocation mailbox_;
  std::vector<Allocation> memory_;
  std::unique_ptr<Stream> stream_;
  KernelLaunch launch_{};
  std::optional<RunsLaunch> sole_rows_;
  std::optional<Address> end_signal_;
  bool gathers_ = false;
  std::set<std::string> accesses_;
  std::string manner_;
};

std::string describe_path(const KernelShape& shape, const std::set<std::string>& accesses, const Tallies& tallies) {
  if (moves_vectors(shape.path)) return fmt::format("{}", fmt::join(accesses, " and "));
  if (shape.path == KernelPath::bulk) {
    return fmt::format("counted on the GPU: {} bytes by bulk loads, {} by bulk stores, {} by threads{}",
                       tallies[kBulkLoaded], tallies[kBulkStored], tallies[kByThreads],
                       tallies[kShifted] == 0 ? "" : fmt::format(", {} shifted in shared memory", tallies[kShifted]));
  }
  return fmt::format(
      "ll128, counted on the GPU: {} aligned and {} unaligned lines sent, {} received, {} bytes by bulk stores",
      tallies[kAlignedLines], tallies[kUnalignedLines], tallies[kReceivedLines], tallies[kBulkStored]);
}

/// The GPU's clock is read before and after a kernel, so its gates must be the stream's and not its own.
Program without_gates(Program program) {
  for (Queue& queue : program.queues)
    std::erase_if(queue.commands, [&program](const Command& command) { return program.is_gate(command); });
  return program;
}

std::vector<Address> gates_of(const SessionContext& context, std::span<const QueueId> queues) {
  std::set<Address> gates;
  for (const QueueId id : queues)
    gates.insert(context.workspace.signal_address(context.program.queues[id].commands.front().signal));
  return {gates.begin(), gates.end()};
}

class KernelQueues final : public QueueSet {
 public:
  KernelQueues(const SessionContext& context, GpuRuntime& runtime, bool bulk)
      : program_(&context.program), lines_(context, runtime), kernel_of_(context.program.queues.size()) {
    const auto ungated =
        context.program.clock == ClockChoice::gpu ? std::optional(without_gates(context.program)) : std::nullopt;
    std::map<Device, std::vector<QueueId>> by_device;
    for (const QueueId id : context.queues) by_device[context.program.queues[id].device].push_back(id);
    for (const auto& [device, queues] : by_device) {
      kernels_.push_back(std::make_unique<DeviceKernel>(
          SessionContext{ungated ? *ungated : context.program, queues, context.workspace, context.timeout}, device,
          runtime, bulk, lines_, ungated ? gates_of(context, queues) : std::vector<Address>()));
      if (ungated) stopwatch_.add(device, kernels_.back()->stream());
      for (const QueueId id : queues) kernel_of_[id] = kernels_.back().get();
    }
  }

  void begin_run(Epoch epoch) override {
    for (const auto& kernel : kernels_) kernel->rearm(epoch);
  }

  [[nodiscard]] bool keeps_time() const override { return !stopwatch_.empty(); }
  Micros device_time() override { return stopwatch_.longest(); }
  std::optional<Micros> queue_time(QueueId queue) override {
    return stopwatch_.until_end_of(program_->queues[queue].device, kernel_of_[queue]->stream());
  }

  void submit(const Submission& submission, Epoch epoch) override { kernel_of_[submission.queue]->start(epoch); }

  bool idle() override {
    return std::ranges::all_of(kernels_, [](const auto& kernel) { return kernel->idle(); });
  }

  bool parked(Epoch epoch) override {
    return std::ranges::all_of(kernels_, [epoch](const auto& kernel) { return kernel->parked(epoch); });
  }

  /// Giving a graph its run's number waits for the stream.
  std::optional<std::vector<NativeStream>> unattended_streams() override {
    if (is_graph(program_->options)) return std::nullopt;
    std::vector<NativeStream> all;
    all.reserve(kernels_.size());
    for (const auto& kernel : kernels_) all.push_back({kernel->device().index, kernel->stream().native()});
    return all;
  }

  bool halt() override {
    for (const auto& kernel : kernels_) kernel->give_up();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    try {
      return idle();
    } catch (const RunError&) {
      return false;
    }
  }

  std::set<MovedBy> movers(Micros /*typical*/) override { return {MovedBy::compute_units}; }

  /// For the blocks that start after the one that reports.
  [[nodiscard]] Micros settle_time() const override { return Micros(keeps_time() ? 100 : 30); }

  [[nodiscard]] std::string mechanism() const override {
    std::size_t blocks = 0;
    unsigned threads = 0;
    bool uniform = true;
    bool gathers = false;
    Tallies tallies{};
    std::set<std::string> accesses;
    std::set<std::string> manners;
    for (const auto& kernel : kernels_) {
      const KernelShape& shape = kernel->shape();
      blocks = std::accumulate(shape.lanes.begin(), shape.lanes.end(), blocks);
      uniform = uniform && (threads == 0 || threads == shape.threads);
      threads = std::max(threads, shape.threads);
      gathers = gathers || kernel->gathers();
      kernel->add_tallies(tallies);
      accesses.insert(kernel->accesses().begin(), kernel->accesses().end());
      manners.insert(kernel->manner());
    }
    return fmt::format("{}{}; {} of {}{} threads; {}{}", counted(kernels_.size(), gathers ? "gather kernel" : "kernel"),
                       is_graph(program_->options) ? " as a graph" : "", counted(blocks, "block"),
                       uniform ? "" : "up to ", threads, describe_path(kernels_.front()->shape(), accesses, tallies),
                       fmt::join(manners, ""));
  }

 private:
  const Program* program_;
  Stopwatch stopwatch_;
  LineBuffers lines_;
  std::vector<std::unique_ptr<DeviceKernel>> kernels_;
  std::vector<DeviceKernel*> kernel_of_;  // by QueueId
};

}  // namespace

std::unique_ptr<QueueSet> prepare_kernels(const SessionContext& context, GpuRuntime& runtime, bool bulk) {
  return std::make_unique<KernelQueues>(context, runtime, bulk);
}

}  // namespace xferlab::executor
