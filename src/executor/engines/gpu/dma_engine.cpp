#include "executor/engines/gpu/dma_engine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <map>

#include "executor/engines/catalog.hpp"
#include "executor/engines/gpu/compute_kernel.hpp"
#include "executor/engines/gpu/copy_graph.hpp"
#include "executor/engines/gpu/launch_options.hpp"
#include "executor/engines/gpu/runtime.hpp"
#include "executor/engines/gpu/stopwatch.hpp"

namespace xferlab::executor {
namespace {

/// One call into the runtime, worked out before the clock starts.
struct Call {
  enum class Kind : std::uint8_t { wait, signal, copy, batch, graph, compute, start, end };
  Kind kind{};
  Address word = 0;
  std::vector<RuntimeCopy> copies = {};
  LoadLaunch kernel = {};
};

/// A stream, and what each run gives it: one queue, or a graph of all that its GPU has.
struct DmaQueue {
  std::unique_ptr<Stream> stream;
  std::vector<Call> calls;
  std::vector<std::size_t> first_call;  // of each command, and one past the last; empty for a graph
};

/// The runtime's copy calls, with a stream for each queue. The runtime picks the hardware, which within one GPU is
/// usually a kernel. A time covers the calls (unless prelaunched), the copies and the stream's write of the signal.
class DmaQueues final : public QueueSet {
 public:
  DmaQueues(const SessionContext& context, GpuRuntime& runtime)
      : runtime_(&runtime),
        timeout_(context.timeout),
        program_(&context.program),
        batch_(context.program.options.get<BatchOptions>()),
        queues_(context.program.queues.size()) {
    std::map<Device, std::vector<QueueId>> by_device;
    for (const QueueId id : context.queues) by_device[program_->queues[id].device].push_back(id);
    for (const auto& [device, queues] : by_device) {
      const GpuFacts& facts = runtime.facts().gpus[device.index];
      if (is_graph(program_->options)) {
        compile_graph(context, queues, open(queues.front()));
        continue;
      }
      for (const QueueId id : queues)
        compile(program_->queues[id], facts.batch_copies && !program_->queues[id].one_by_one, context.workspace,
                open(id));
      serialised_ = serialised_ || (facts.independent_streams != 0 && queues.size() > facts.independent_streams);
    }
  }

  void submit(const Submission& submission, Epoch epoch) override {
    DmaQueue& queue = queues_[submission.queue];
    const bool whole = queue.first_call.empty();
    if (whole && submission.first != 0) return;
    const std::size_t last = whole ? queue.calls.size() : queue.first_call[submission.last];
    try {
      for (std::size_t i = whole ? 0 : queue.first_call[submission.first]; i < last; ++i)
        issue(*queue.stream, queue.calls[i], epoch);
    } catch (const RunError& error) {
      throw RunError(fmt::format("{}, on {}", error.what(), describe_queue(*program_, submission.queue)));
    }
  }

  bool idle() override {
    return std::ranges::all_of(queues_, [](const DmaQueue& queue) { return !queue.stream || queue.stream->idle(); });
  }

  /// Queues with the same ends and the same calls get the same hardware, so one of each kind is tried.
  std::set<MovedBy> movers(Micros typical) override {
    std::set<std::tuple<Place, Place, Bytes, bool, Shape>> tried;
    std::set<MovedBy> found;
    for (QueueId id = 0; id < queues_.size(); ++id) {
      const DmaQueue& queue = queues_[id];
      const auto& commands = program_->queues[id].commands;
      if (queue.stream && queue.first_call.empty())
        found.insert(mover_of(program_->queues[id].device, *queue.stream, {Call::Kind::graph}, typical));
      for (std::size_t i = 0; !queue.first_call.empty() && i < commands.size(); ++i) {
        const Command& command = commands[i];
        if (command.op != Op::copy || queue.first_call[i] == queue.first_call[i + 1]) continue;
        const Call& call = queue.calls[queue.first_call[i]];
        if (tried
                .emplace(program_->place_of(command.from.front()), program_->place_of(command.to.front()),
                         std::bit_width(command.bytes), call.kind == Call::Kind::batch,
                         command.shape ? *command.shape : Shape{})
                .second)
          found.insert(mover_of(program_->queues[id].device, *queue.stream, call, typical));
      }
    }
    return found;
  }

  std::optional<std::vector<NativeStream>> unattended_streams() override {
    if (batch_.order != BatchOrder::stream || copies_pageable_) return std::nullopt;
    std::vector<NativeStream> all;
    for (QueueId id = 0; id < queues_.size(); ++id) {
      if (queues_[id].stream) all.push_back({program_->queues[id].device.index, queues_[id].stream->native()});
    }
    return all;
  }

  [[nodiscard]] Micros settle_time() const override { return Micros(100); }

  [[nodiscard]] bool keeps_time() const override { return !stopwatch_.empty(); }
  Micros device_time() override { return stopwatch_.longest(); }
  std::optional<Micros> queue_time(QueueId queue) override {
    return stopwatch_.until_end_of(program_->queues[queue].device, *queues_[queue].stream);
  }

  [[nodiscard]] EngineReport engine_report() const override {
    return streams_ == 0 ? EngineReport{} : EngineReport{.caveats = {Caveat::runtime_chosen}};
  }

  [[nodiscard]] std::string mechanism() const override {
    const RuntimeFacts& facts = runtime_->facts();
    std::string calls = batches_ ? "batch copy calls" : "copy calls";
    if (!shaped_calls_.empty()) calls += fmt::format(" ({} for rows)", fmt::join(shaped_calls_, " and "));
    std::string computes = "compute kernels on " + counted(compute_streams_, "stream");
    if (streams_ == 0) return computes;
    return fmt::format("runtime-chosen; {} on {}{}{}{}{}", is_graph(program_->options) ? "a graph of copies" : calls,
                       counted(streams_, "stream"), serialised_ ? ", some sharing a hardware queue" : "",
                       batches_ && facts.batches_are_loops ? "; this runtime issues a batch copy by copy" : "",
                       facts.signals_by_kernels ? "; gates and signals are kernels" : "",
                       compute_streams_ != 0 ? "; " + computes : "");
  }

 private:
  DmaQueue& open(QueueId id) {
    const Device device = program_->queues[id].device;
    queues_[id].stream = runtime_->open_stream(device);
    if (program_->clock == ClockChoice::gpu) stopwatch_.add(device, *queues_[id].stream);
    ++(program_->queues[id].first(Op::compute) != nullptr ? compute_streams_ : streams_);
    return queues_[id];
  }

  void issue(Stream& stream, const Call& call, Epoch epoch) const {
    switch (call.kind) {
      case Call::Kind::wait:
        stream.wait(call.word, epoch);
        break;
      case Call::Kind::signal:
        stream.signal(call.word, epoch);
        break;
      case Call::Kind::copy:
        stream.copy(call.copies.front());
        break;
      case Call::Kind::batch:
        stream.copy_batch(call.copies, batch_);
        break;
      case Call::Kind::graph:
        stream.launch_graph();
        break;
      case Call::Kind::compute:
        stream.launch(call.kernel);
        break;
      case Call::Kind::start:
        stream.mark(Mark::start);
        break;
      case Call::Kind::end:
        stream.mark(Mark::end);
        break;
    }
  }

  /// A copy that ends while every compute unit is taken needs none. One that is late may only be slow, or the hold may
  /// stall copy engines too. So it needs them only if an upload gets through where it does not, and it ends promptly
  /// once they are let go.
  MovedBy mover_of(Device device, Stream& stream, const Call& call, Micros typical) {
    const auto ends_within = [&stream](Micros time) {
      const auto deadline = std::chrono::steady_clock::now() + time;
      while (!stream.idle()) {
        if (std::chrono::steady_clock::now() > deadline) return stream.idle();
      }
      return true;
    };
    const Micros time_limit = 4 * typical + std::chrono::milliseconds(3);
    const auto ends = [&](const Call& one) {
      issue(stream, one, 0);
      return ends_within(time_limit);
    };
    bool ended_on_release = false;
    const auto while_held = [&](const std::function<bool()>& meanwhile) {
      const auto answer = runtime_->while_held(device, 3 * time_limit + std::chrono::milliseconds(20), meanwhile);
      ended_on_release = ends_within(time_limit);
      if (!ends_within(timeout_)) throw Timeout("a copy did not finish after the compute units were let go");
      return answer;
    };
    const auto unhindered = while_held([&] { return ends(call); });
    if (!unhindered) return MovedBy::unknown;
    if (*unhindered) return MovedBy::copy_engine;

    const Call upload = control_upload(device);
    issue(stream, upload, 0);  // the first may have to wake an engine
    if (!ends_within(timeout_)) throw Timeout("an upload did not finish");
    const auto held_back = while_held([&] { return ends(upload) && !ends(call); });
    return held_back.value_or(false) && ended_on_release ? MovedBy::compute_units : MovedBy::unknown;
  }

  /// Long enough for a runtime to give it to a copy engine.
  Call control_upload(Device device) {
    constexpr Bytes kBytes = kMiB;
    auto& [from, to] = control_buffers_[device];
    if (!to) {
      from = runtime_->allocate({host(0), MemoryKind::pinned}, kBytes);
      to = runtime_->allocate({device}, kBytes);
    }
    return {Call::Kind::copy, 0, {{to.get(), from.get(), kBytes}}};
  }

  [[nodiscard]] bool can_join_batch(const Command& command) const {
    return command.op == Op::copy && !command.shape && !has_pageable_end(command);
  }

  [[nodiscard]] bool has_pageable_end(const Command& copy) const {
    const auto pageable = [this](const Span& span) { return program_->place_of(span).memory == MemoryKind::pageable; };
    return pageable(copy.from.front()) || pageable(copy.to.front());
  }

  /// A stream orders its calls, so a barrier only has to end a batch.
  void compile(const Queue& queue, bool may_batch, Workspace& workspace, DmaQueue& out) {
    bool batch_open = false;
    for (const auto& command : queue.commands) {
      out.first_call.push_back(out.calls.size());
      const bool joins = may_batch && can_join_batch(command);
      if (command.op == Op::copy) {
        copies_pageable_ = copies_pageable_ || has_pageable_end(command);
        if (!joins || !batch_open || out.calls.back().copies.size() == kLargestBatch)
          out.calls.push_back({Call::Kind::copy});
        out.calls.back().copies.push_back({pointer_to(workspace.address(command.to.front())),
                                           pointer_to(workspace.address(command.from.front())), command.bytes,
                                           command.shape.get()});
        if (command.shape) shaped_calls_.insert(command.shape->planes.count > 1 ? "3D" : "2D");
        if (out.calls.back().copies.size() > 1 || batch_.are_set()) {
          out.calls.back().kind = Call::Kind::batch;
          batches_ = true;
        }
      } else if (command.op == Op::compute) {
        const auto kernel = compute_kernels_.try_emplace(queue.device, *runtime_, queue.device, timeout_).first;
        out.calls.push_back(
            {Call::Kind::compute, 0, {}, kernel->second.lasting(program_->transfer_of(command).compute()->time)});
      } else if (command.op != Op::barrier) {
        if (keeps_time() && &command == &queue.commands.back()) out.calls.push_back({Call::Kind::end});
        out.calls.push_back(
            {command.op == Op::wait ? Call::Kind::wait : Call::Kind::signal, workspace.signal_address(command.signal)});
        if (keeps_time() && program_->is_gate(command)) out.calls.push_back({Call::Kind::start});
      }
      batch_open = joins;
    }
    out.first_call.push_back(out.calls.size());
  }

  /// The gates and the completion hold each run's number, so they stay outside the graph.
  void compile_graph(const SessionContext& context, std::span<const QueueId> queues, DmaQueue& out) const {
    out.stream->set_graph(graph_of(context, queues));
    std::set<SignalId> gates;
    for (const QueueId id : queues) {
      const Command& first = program_->queues[id].commands.front();
      if (program_->is_gate(first) && gates.insert(first.signal).second)
        out.calls.push_back({Call::Kind::wait, context.workspace.signal_address(first.signal)});
    }
    if (keeps_time()) out.calls.push_back({Call::Kind::start});
    out.calls.push_back({Call::Kind::graph});
    if (keeps_time()) out.calls.push_back({Call::Kind::end});
    out.calls.push_back(
        {Call::Kind::signal, context.workspace.signal_address(program_->queues[queues.front()].completion)});
  }

  GpuRuntime* runtime_;
  Micros timeout_;
  const Program* program_;
  BatchOptions batch_;
  Stopwatch stopwatch_;
  std::map<Device, std::pair<Allocation, Allocation>> control_buffers_;
  std::map<Device, ComputeKernel> compute_kernels_;
  std::vector<DmaQueue> queues_;  // by QueueId; without a stream for other engines' queues
  std::size_t streams_ = 0;       // that copy
  std::size_t compute_streams_ = 0;
  std::set<std::string_view> shaped_calls_;
  bool batches_ = false;
  bool copies_pageable_ = false;
  bool serialised_ = false;
};

}  // namespace

std::unique_ptr<QueueSet> prepare_copies(const SessionContext& context, GpuRuntime& runtime) {
  return std::make_unique<DmaQueues>(context, runtime);
}

}  // namespace xferlab::executor
