#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "engine/catalog.hpp"
#include "engine/gpu/runtime.hpp"
#include "model/results.hpp"

namespace xferlab {
namespace {

// With CUDA 13.0 on an H100, a batch of 1024 copies within the GPU never returned from behind a closed gate.
constexpr std::size_t kLargestBatch = 256;

/// One call into the runtime, worked out before the clock starts.
struct Call {
  Op op{};
  Address word = 0;
  std::vector<RuntimeCopy> copies;
};

struct DmaQueue {
  std::unique_ptr<Stream> stream;
  std::vector<Call> calls;
  std::vector<std::size_t> first_call;  // of each command, and one past the last
};

/// The runtime's copy calls, with a stream for each queue. The runtime picks the hardware, which within one GPU is
/// usually a kernel. A time covers the calls (unless prelaunched), the copies and the stream's write of the signal.
class DmaQueues final : public QueueSet, public Gated {
 public:
  DmaQueues(const RoundContext& round, GpuRuntime& runtime)
      : runtime_(&runtime), timeout_(round.timeout), program_(&round.program), queues_(round.program.queues.size()) {
    std::map<Device, std::size_t> streams_on;
    for (const QueueId id : round.queues) {
      const Queue& queue = program_->queues[id];
      queues_[id].stream = runtime.open_stream(queue.device);
      compile(queue, runtime.facts().gpus[queue.device.index].batch_copies && !queue.one_by_one, round.workspace,
              queues_[id]);
      ++streams_;
      const std::size_t independent = runtime.facts().gpus[queue.device.index].independent_streams;
      serialised_ = serialised_ || (independent != 0 && ++streams_on[queue.device] > independent);
    }
  }

  void submit(const Submission& submission, Epoch epoch) override {
    DmaQueue& queue = queues_[submission.queue];
    try {
      for (std::size_t i = queue.first_call[submission.first]; i < queue.first_call[submission.last]; ++i) {
        issue(*queue.stream, queue.calls[i], epoch);
      }
    } catch (const RunError& error) {
      throw RunError(fmt::format("{}, on {}", error.what(), describe_queue(*program_, submission.queue)));
    }
  }

  bool idle() override {
    return std::ranges::all_of(queues_, [](const DmaQueue& queue) { return !queue.stream || queue.stream->idle(); });
  }

  /// Queues with the same ends and the same calls get the same hardware, so one of each kind is tried.
  std::set<Mover> movers(Micros typical) override {
    std::set<std::tuple<Place, Place, Bytes, std::size_t>> tried;
    std::set<Mover> found;
    for (QueueId id = 0; id < queues_.size(); ++id) {
      const DmaQueue& queue = queues_[id];
      const auto& commands = program_->queues[id].commands;
      for (std::size_t i = 0; queue.stream && i < commands.size(); ++i) {
        const Command& command = commands[i];
        if (command.op != Op::copy || queue.first_call[i] == queue.first_call[i + 1]) continue;
        const Call& call = queue.calls[queue.first_call[i]];
        if (tried
                .emplace(program_->place_of(command.from.front()), program_->place_of(command.to.front()),
                         std::bit_width(command.bytes), call.copies.size() > 1)
                .second)
          found.insert(mover_of(program_->queues[id].device, *queue.stream, call, typical));
      }
    }
    return found;
  }

  [[nodiscard]] Micros settle_time() const override { return Micros(100); }

  [[nodiscard]] std::string mechanism() const override {
    const RuntimeFacts& facts = runtime_->facts();
    return fmt::format("{}; {} calls on {}{}{}{}", kRuntimeChosen, batches_ ? "batch copy" : "copy",
                       counted(streams_, "stream"), serialised_ ? ", some sharing a hardware queue" : "",
                       batches_ && facts.batches_are_loops ? "; this runtime issues a batch copy by copy" : "",
                       facts.signals_by_kernels ? "; gates and signals are kernels" : "");
  }

 private:
  static void issue(Stream& stream, const Call& call, Epoch epoch) {
    if (call.op == Op::wait) {
      stream.wait(call.word, epoch);
    } else if (call.op == Op::signal) {
      stream.signal(call.word, epoch);
    } else if (call.copies.size() == 1) {
      stream.copy(call.copies.front());
    } else {
      stream.copy_batch(call.copies);
    }
  }

  /// A copy that ends while every compute unit is taken needs none. One that ends only afterwards did.
  Mover mover_of(Device device, Stream& stream, const Call& call, Micros typical) {
    const auto ends_within = [&stream](Micros time) {
      const auto deadline = std::chrono::steady_clock::now() + time;
      while (!stream.idle()) {
        if (std::chrono::steady_clock::now() > deadline) return stream.idle();
      }
      return true;
    };
    const Micros patience = 4 * typical + std::chrono::milliseconds(3);
    const auto unhindered = runtime_->while_held(device, 2 * patience + std::chrono::milliseconds(20), [&] {
      issue(stream, call, 0);
      return ends_within(patience);
    });
    if (!ends_within(timeout_)) throw Timeout("a copy did not finish after the compute units were let go");
    if (!unhindered) return Mover::unknown;
    return *unhindered ? Mover::copy_engine : Mover::compute_units;
  }

  [[nodiscard]] bool can_join_batch(const Command& command) const {
    const auto pinned = [this](const Span& span) { return program_->place_of(span).memory != MemoryKind::pageable; };
    return command.op == Op::copy && pinned(command.from.front()) && pinned(command.to.front());
  }

  /// A stream orders its calls, so a barrier only has to end a batch.
  void compile(const Queue& queue, bool may_batch, Workspace& workspace, DmaQueue& out) {
    bool batch_open = false;
    for (const auto& command : queue.commands) {
      out.first_call.push_back(out.calls.size());
      const bool joins = may_batch && can_join_batch(command);
      if (command.op == Op::copy) {
        if (!joins || !batch_open || out.calls.back().copies.size() == kLargestBatch)
          out.calls.push_back({Op::copy, 0, {}});
        out.calls.back().copies.push_back({pointer_to(workspace.address(command.to.front())),
                                           pointer_to(workspace.address(command.from.front())), command.bytes});
        batches_ = batches_ || out.calls.back().copies.size() > 1;
      } else if (command.op != Op::barrier) {
        out.calls.push_back({command.op, workspace.signal_address(command.signal), {}});
      }
      batch_open = joins;
    }
    out.first_call.push_back(out.calls.size());
  }

  GpuRuntime* runtime_;
  Micros timeout_;
  const Program* program_;
  std::vector<DmaQueue> queues_;  // by QueueId; without a stream for other engines' queues
  std::size_t streams_ = 0;
  bool batches_ = false;
  bool serialised_ = false;
};

Capabilities dma_capabilities(const GpuFacts& gpu, const RuntimeFacts& runtime) {
  Capabilities can;
  can.waits = gpu.stream_waits;
  can.pageable_memory = can.stages = true;
  can.host_to_host = false;  // the runtime would do that on the calling thread
  // One is left for the kernel engine, whose launch must not sit behind a wait.
  can.max_waiting_workers = gpu.independent_streams != 0 ? gpu.independent_streams - 1 : 256;
  can.works_at_an_end = can.borrows_copy_engines = true;
  if (gpu.batch_copies && !runtime.batches_are_loops) can.own["batches"] = 1;
  can.max_gated_commands = 1000;  // with CUDA 13.0, the 1022nd call behind a closed gate blocks
  if (gpu.batch_copies && runtime.batches_take_little_room) can.max_gated_link_commands = 16400;
  if (runtime.signals_by_kernels) can.own["signals_by_kernels"] = 1;
  return can;
}

class DmaSpec final : public EngineSpec {
 public:
  DmaSpec() : EngineSpec({.name = "dma", .has_model = true, .other_names = {"hip", "cuda"}}) {}

  std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const override {
    for (auto& info : topology.gpus) {
      if (!info.default_engine) info.default_engine = *this;
    }
    GpuRuntime& runtime = drivers.need(drivers.runtime);
    for (std::size_t i = 0; i < topology.gpus.size(); ++i)
      topology.gpus[i].engines[*this] = dma_capabilities(runtime.facts().gpus[i], runtime.facts());
    return plain_engine([&runtime](const RoundContext& round) { return std::make_unique<DmaQueues>(round, runtime); });
  }

  [[nodiscard]] QueueModel model(const Program& program, const Queue& queue, const Topology& topology) const override {
    const bool batches = !queue.one_by_one && topology.engines_of(queue.device).at(*this).own.contains("batches");
    QueueModel model;
    std::size_t batch = 0;
    for (const Command& command : queue.commands) {
      CommandModel& cost = model.commands.emplace_back();
      if (command.op != Op::copy) {
        if (command.op != Op::barrier)
          cost = {.host = &Costs::stream_call_us, .shared = &Costs::stream_op_us, .own = &Costs::stream_latency_us};
        batch = 0;
        continue;
      }
      const Place& from = program.place_of(command.from.front());
      const Place& to = program.place_of(command.to.front());
      cost = {.host = &Costs::call_us, .own = from.device.is_host() ? &Costs::upload_us : &Costs::copy_us};
      if (from.memory == MemoryKind::pageable || to.memory == MemoryKind::pageable) {
        cost.rate = &Costs::pageable_gb_per_s;
      } else if (from.device == to.device) {
        cost = {.host = &Costs::local_call_us, .shared = &Costs::dispatch_us, .landing = &Costs::copy_us};
        model.on_compute_units = true;
      } else if (batches && batch++ % kLargestBatch != 0) {
        cost = {.host = &Costs::batch_entry_us, .own = &Costs::batch_copy_us, .joins_call = true};
      }
    }
    return model;
  }

  void annotate(const Dispatch& dispatch, bool runs, const Settings& settings, const Topology& topology,
                Notes& notes) const override {
    const auto signals_by_kernels = [&](const Booking& one) {
      return one.carrier.engine == *this &&
             topology.engines_of(one.carrier.by).at(*this).own.contains("signals_by_kernels");
    };
    if (runs && std::ranges::any_of(dispatch.bookings, signals_by_kernels)) {
      notes.lines.push_back(
          fmt::format("HIP's gates and signals are kernels, so the time includes {}",
                      settings.load == LoadKind::none ? "their dispatch" : "their wait for a compute unit"));
    }
    for (TransferId id = 0; runs && id < dispatch.transfers().size(); ++id) {
      const Carrier& carrier = dispatch.carrier(id);
      const auto is_cut_off = [&](const Span& span) {
        const Device to = dispatch.place_of(span).device;
        return to.is_gpu() && to != carrier.by && topology.gpu_info(carrier.by).link_to(to) == nullptr;
      };
      const Transfer& transfer = dispatch.transfers()[id];
      if (carrier.engine != *this ||
          (std::ranges::none_of(transfer.to, is_cut_off) && std::ranges::none_of(transfer.from, is_cut_off)))
        continue;
      notes.lines.emplace_back("the GPUs have no peer access, so the runtime stages the copy through the host");
      return;
    }
  }
};

}  // namespace

std::unique_ptr<EngineSpec> dma_spec() { return std::make_unique<DmaSpec>(); }

}  // namespace xferlab
