#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "executor/engines/catalog.hpp"
#include "executor/engines/hints.hpp"
#include "executor/engines/staged/pipeline.hpp"
#include "executor/engines/staging_memory.hpp"
#include "executor/engines/stepped_queues.hpp"
#include "executor/engines/worker_threads.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::executor {
namespace {

constexpr Bytes kLargestPiece = 64 * kMiB;

struct StagedOptions {
  std::optional<Bytes> piece_size;
};

std::optional<Bytes> read_piece_size(const Node& node) {
  if (parser::is_auto(node)) return std::nullopt;
  const Bytes size = parser::read_size(node);
  if (size % kSmallestSlice != 0 || size > kLargestPiece)
    throw InputError(node.where, fmt::format("'piece_size' is a multiple of {}, up to {}", format_size(kSmallestSlice),
                                             format_size(kLargestPiece)));
  return size;
}

bool is_upload(const Schedule& schedule, const Command& copy) {
  return schedule.place_of(copy.from.front()).device.is_host();
}

Bytes bytes_one_way(const Program& program, const Queue& queue, bool uploads) {
  Bytes bytes = 0;
  for (const Command& command : queue.commands)
    bytes += command.op == Op::copy && is_upload(program, command) == uploads ? command.bytes : 0;
  return bytes;
}

PipelineShape shape_for(Bytes bytes, bool uploads, const EngineOptions& options) {
  PipelineShape shape = pipeline_shape(bytes, uploads, options.get<StagedOptions>().piece_size);
  if (const Hints hints = options.get<Caching>().hints; hints != Hints::automatic)
    shape.streams = hints == Hints::streaming;
  return shape;
}

/// Nothing if the program has other work for the GPU's compute units, behind which a kernel might never start.
std::optional<KernelRoute> kernel_route(const Program& program, const Queue& queue, const GpuRuntime& runtime,
                                        bool uploads) {
  const auto takes_units = [&queue](const Queue& other) {
    return other.device == queue.device &&
           (other.engine->runs_on == RunsOn::compute_units || other.first(Op::compute) != nullptr);
  };
  if (std::ranges::any_of(program.queues, takes_units)) return std::nullopt;
  const GpuInfo& info = runtime.facts().gpus[queue.device.index].info;
  return KernelRoute{uploads ? Heading::inward : Heading::outward, true, info.is_amd(), info.compute_units,
                     runtime.facts().table_bytes};
}

/// One processor is left for the thread that drives the GPU.
std::size_t threads_for(const Program& program, const Queue& queue, std::size_t processors) {
  const Bytes bytes = bytes_one_way(program, queue, true) + bytes_one_way(program, queue, false);
  const std::size_t useful = std::min(kUsualStagingThreads, divide_up(bytes, kSmallestSlice));
  return queue.workers.value_or(std::max<std::size_t>(1, std::min(useful, processors - 1)));
}

std::size_t near_host(const Topology& topology, Device gpu) { return topology.gpu_info(gpu).nearest_host.value_or(0); }

/// The queues whose GPUs are near one host share its threads.
class StagedQueues final : public SteppedQueues {
 public:
  StagedQueues(const SessionContext& context, const Topology& topology, GpuRuntime& runtime, const Numa& numa,
               HostClock& clock)
      : SteppedQueues(context), threads_(numa, clock, context.timeout) {
    std::map<std::size_t, std::pair<std::size_t, std::vector<Pipeline*>>> wanted;  // by host: threads, and their work
    for (const QueueId id : context.queues) {
      const Queue& queue = program().queues[id];
      const std::size_t node = near_host(topology, queue.device.local());
      auto& [threads, pipelines] = wanted[node];
      threads += threads_for(program(), queue, numa.nodes()[node].processors.size());
      for (const bool uploads : {true, false}) {
        const Bytes bytes = bytes_one_way(program(), queue, uploads);
        if (bytes == 0) continue;
        const PipelineShape shape = shape_for(bytes, uploads, program().options);
        Direction& own = directions_[id].emplace_back(Direction{
            StagingMemory(runtime, numa, node, shape.ring_bytes(), 4 * kKiB),
            runtime.allocate({host(0), MemoryKind::coherent}, kSignalStride), runtime.open_stream(queue.device)});
        own.pipeline = std::make_unique<Pipeline>(
            shape, PipelineLink{own.stream.get(), own.ring.data(), pointer_to<Epoch>(address_of(own.landed.get())),
                                runtime.facts().gpus[queue.device.index].batch_copies,
                                kernel_route(program(), queue, runtime, uploads)});
        add_stretches(queue, uploads, context.workspace, own);
        pipelines.push_back(own.pipeline.get());
        ring_bytes_ += shape.ring_bytes();
        largest_piece_ = std::max(largest_piece_, shape.piece_slices * shape.slice_bytes);
      }
    }
    std::map<unsigned, WorkerThreads::Work> loops;
    for (const auto& [node, own] : wanted) {
      const std::vector<unsigned> processors = numa.processors_for_work(node);
      if (processors.empty()) throw Unsupported(to_string(host(node)) + " has no processor to stage with");
      for (std::size_t i = 0; i < std::min(own.first, std::max<std::size_t>(1, processors.size() - 1)); ++i) {
        loops[processors[i]] = [pipelines = own.second] {
          return std::ranges::count_if(pipelines, [](Pipeline* one) { return one->work(); }) != 0;
        };
      }
    }
    threads_.start(std::move(loops));
  }

  void wake() override { threads_.wake(); }
  void rest() override { threads_.rest(); }
  void begin_run(Epoch /*epoch*/) override { ++runs_; }

  std::set<MovedBy> movers(Micros /*typical*/) override {
    if (count_pipelines(&Pipeline::has_used_kernels) != 0) return {MovedBy::processor, MovedBy::compute_units};
    return {MovedBy::processor};
  }

  bool halt() override {
    threads_.stop();
    return std::ranges::all_of(directions_, [](const auto& entry) {
      return std::ranges::all_of(entry.second, [](const Direction& one) { return one.stream->idle(); });
    });
  }

  /// Only its signals show how far a queue is, since a copy is posted long before it is done.
  std::optional<std::size_t> commands_taken(QueueId /*queue*/) override { return std::nullopt; }

  [[nodiscard]] std::string mechanism() const override {
    const std::size_t bypassing = count_pipelines(&Pipeline::bypasses_ring);
    const char* const left = "a short upload is left to the runtime, which stages it among its commands";
    if (bypassing == count_pipelines([](const Pipeline& /*any*/) { return true; })) return left;
    return fmt::format(
        "{}, through {} of pinned memory; {} pieces of up to {}{}{}", threads_.text(), format_size(ring_bytes_),
        count_pipelines(&Pipeline::has_used_kernels) != 0 ? "a kernel spreads or packs" : "the runtime copies",
        format_size(largest_piece_), bypassing != 0 ? "; " : "", bypassing != 0 ? left : "");
  }

  [[nodiscard]] EngineReport engine_report() const override {
    EngineReport report;
    for (const auto& [id, directions] : directions_) {
      for (const Direction& one : directions)
        report.processor_us += one.pipeline->busy_time().count() / static_cast<double>(std::max<std::size_t>(1, runs_));
    }
    return report;
  }

 private:
  struct Direction {
    StagingMemory ring;
    Allocation landed;
    std::unique_ptr<Stream> stream;
    std::unique_ptr<Pipeline> pipeline = {};
    std::vector<std::size_t> slices = {};  // of the stretch that starts at each command
  };

  [[nodiscard]] std::size_t count_pipelines(const std::function<bool(const Pipeline&)>& holds) const {
    std::size_t count = 0;
    for (const auto& [id, directions] : directions_) {
      for (const Direction& one : directions) count += holds(*one.pipeline) ? 1U : 0U;
    }
    return count;
  }

  void add_stretches(const Queue& queue, bool uploads, const Workspace& workspace, Direction& direction) const {
    direction.slices.resize(queue.commands.size());
    std::vector<StridedCopy> copies;
    for (std::size_t first = 0, end = 0; first < queue.commands.size(); first = end) {
      end = first + 1;
      if (queue.commands[first].op != Op::copy) continue;
      end = stretch_end(queue, first);
      copies.clear();
      for (const Command& copy : std::span(queue.commands).subspan(first, end - first)) {
        if (is_upload(program(), copy) == uploads) copies.push_back(strided_copy(workspace, copy, copy.to.front()));
      }
      direction.slices[first] = direction.pipeline->add(copies);
    }
  }

  void post(QueueId queue, std::size_t first) override {
    for (const Direction& one : directions_.at(queue)) one.pipeline->post(one.slices[first]);
    delivered(queue);
  }

  bool delivered(QueueId queue) override {
    const auto is_busy = [](const Direction& one) { return !one.pipeline->drive(); };
    return std::ranges::count_if(directions_.at(queue), is_busy) == 0;
  }

  std::map<QueueId, std::vector<Direction>> directions_;
  Bytes ring_bytes_ = 0;
  Bytes largest_piece_ = 0;
  std::size_t runs_ = 0;
  WorkerThreads threads_;  // last, so that they stop before the rest is destroyed
};

class StagedSpec final : public EngineSpec {
 public:
  StagedSpec() : EngineSpec({.name = "staged", .has_model = true}) {}

  std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const override {
    GpuRuntime& runtime = drivers.need(drivers.runtime);
    const Numa* numa = drivers.on_paper ? nullptr : &drivers.need(drivers.numa);
    Capabilities can = stepped_capabilities();
    can.host_to_host = can.managed_memory = false;
    can.works_at_an_end = can.cache_hints = can.shapes = true;
    can.max_workers = 1024;
    can.max_queues = 64;
    for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
      if (runtime.facts().gpus[i].stream_waits && topology.gpus[i].problem.empty())
        topology.gpus[i].engines[*this] = can;
    }
    if (!topology.offers(*this)) throw RunError("it needs a GPU whose streams can write signals");
    return plain_engine([&topology, &runtime, numa, clock = drivers.host_clock](const SessionContext& context) {
      return std::make_unique<StagedQueues>(context, topology, runtime, *numa, *clock);
    });
  }

  [[nodiscard]] std::vector<Key> keys() const override {
    return {
        parser::make_key({"piece_size", KeyScope::test, "auto", "staged: the most bytes in one call of the runtime"},
                         KeyType::offset, &StagedOptions::piece_size, read_piece_size,
                         [](const std::optional<Bytes>& size) { return size ? format_size(*size) : "auto"; })
            .with(&Key::tuned)
            .needing("engine staged")};
  }

  void check_transfer(const TransferCheck& check) const override {
    check.require_plain_copies("staging");
    const Place& from = check.dispatch.place_of(check.transfer.from.front());
    for (const Span& span : check.transfer.to) {
      const Place& to = check.dispatch.place_of(span);
      check.require((from.device.is_host() ? from : to).memory == MemoryKind::pageable,
                    "copies only between pageable memory and a GPU");
    }
  }

  [[nodiscard]] QueueModel model(const Program& program, const Queue& queue, const Topology& topology) const override {
    const std::size_t cores = topology.node_of(queue.device).hosts[near_host(topology, queue.device)].cores;
    QueueModel model{.commands = {},
                     .units = static_cast<double>(threads_for(program, queue, std::max<std::size_t>(1, cores))),
                     .start = &Costs::thread_us};
    bool in_stretch = false;
    for (const Command& command : queue.commands) {
      CommandModel& cost = model.commands.emplace_back();
      if (command.op == Op::copy) cost = {.landing = &Costs::stream_latency_us, .rate = &Costs::staging_gb_per_s};
      if (command.op == Op::copy && !in_stretch) cost.own = &Costs::upload_us;
      in_stretch = command.op == Op::copy && !queue.one_by_one;
    }
    return model;
  }

  [[nodiscard]] std::vector<Method> alternatives(const Method& method, const Queue& /*queue*/,
                                                 const Topology& /*topology*/) const override {
    std::vector<Method> all;
    parser::vary(method, &Method::workers, {4, 8, 16}, all);
    parser::vary(method, &StagedOptions::piece_size, {256 * kKiB, kMiB, 4 * kMiB}, all);
    parser::vary(method, &Caching::hints, {Hints::none, Hints::streaming}, all);
    return all;
  }
};

}  // namespace

std::unique_ptr<EngineSpec> staged_spec() { return std::make_unique<StagedSpec>(); }

}  // namespace xferlab::executor
