#include <bit>
#include "executor/engines/catalog.hpp"
#include "executor/engines/gpu/kernel_chase.hpp"
#include "executor/engines/gpu/kernel_engine.hpp"
#include "executor/engines/gpu/kernel_shape.hpp"
#include "executor/engines/gpu/launch_options.hpp"
#include "executor/engines/gpu/opposite_queues.hpp"
#include "executor/engines/gpu/receivers.hpp"
#include "executor/support.hpp"
#include "parser/key_makers.hpp"

namespace xferlab::executor {
namespace {

std::size_t read_threads(const Node& node) {
  constexpr std::size_t kWave = 64;
  const std::size_t threads = parser::read_count(node, 1, 16 * kWave);
  if (threads % kWave != 0)
    throw InputError(node.where,
                     "the threads of a kernel's block are a multiple of 64; for host threads, set 'workers'");
  return threads;
}

std::size_t read_unroll(const Node& node) {
  const std::size_t unroll = parser::read_count(node, 1, 8);
  if (!std::has_single_bit(unroll)) throw InputError(node.where, "'unroll' is 1, 2, 4 or 8");
  return unroll;
}

bool has_lines(const Method& method) { return method.options.get<KernelOptions>().protocol == Protocol::ll128; }

bool has_repeated_opposites(const Program& program, EngineKind engine) {
  std::vector<QueueId> queues;
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    if (program.queues[id].engine == engine) queues.push_back(id);
  }
  return std::ranges::any_of(opposite_queues(program, queues),
                             [&program](const auto& pair) { return repeats_of(program, pair) > 1; });
}

void check_recopy(const TransferCheck& check) {
  check.require(!check.topology.gpu_info(check.carrier.by).is_amd(),
                "has no recopy, since the GPU's own caches might serve it");
  check.require(!tunes_accesses(check.method.options), "takes no unroll or hints with recopy");
}

void check_lines(const TransferCheck& check, bool bulk) {
  check.require_plain_copies("protocol ll128");
  const Device by = check.carrier.by;
  for (const auto& span : check.transfer.to) {
    const Device to = check.dispatch.place_of(span).device;
    const Link* link = check.topology.gpu_info(by).link_to(to);
    check.require(to == by || (to.is_gpu() && link != nullptr && link->whole_lines),
                  "has no promise that a line arrives whole at {}, which ll128 needs", to_string(to));
    check.require(to == by || !bulk || link->kind == LinkKind::xgmi,
                  "has no promise that the lines of a bulk store arrive whole at {}", to_string(to));
  }
}

/// What engines kernel and tdm have in common.
class BlockSpec : public EngineSpec {
 public:
  /// With `bulk`, a block's copies go through its bulk copy unit, and not through its threads.
  BlockSpec(EngineTraits traits, bool bulk) : EngineSpec(std::move(traits)), bulk_(bulk) {}

  std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const override {
    GpuRuntime& runtime = drivers.need(drivers.runtime);
    for (std::size_t i = 0; i < topology.gpus.size(); ++i) {
      const GpuFacts& facts = runtime.facts().gpus[i];
      std::optional<Capabilities> can = own_capabilities(facts);
      if (!can || !facts.info.problem.empty()) continue;
      can->fan_out = kMaxKernelEnds;
      can->one_launch = can->shares_completion = true;
      can->gpu_clock = facts.stream_waits;
      can->graphs = true;
      can->max_workers = kMaxLanes;
      can->max_waiting_workers = runtime.resident_blocks(gpu(i), path_of(bulk_, Protocol::plain), kUsualBlock);
      can->ll128 = facts.line_bytes != 0;
      topology.gpus[i].engines[*this] = *can;
    }
    if (!topology.offers(*this)) throw RunError("it needs a GPU, and a build, for sm_90 or later or for gfx1250");
    return plain_engine([&runtime, bulk = bulk_](const SessionContext& context) {
      const Command* chase = context.program.queues[context.queues.front()].first(Op::chase);
      return chase != nullptr ? prepare_chase(context, *context.program.transfer_of(*chase).chase(), runtime)
                              : prepare_kernels(context, runtime, bulk);
    });
  }

  void adjust(Capabilities& can, const Method& method) const override {
    can.thread_blocks = true;
    can.shapes = can.shapes && !has_lines(method);
    can.cache_hints = !bulk_ && !has_lines(method);
  }

  void check_transfer(const TransferCheck& check) const override {
    const std::size_t most = bulk_ ? kLargestBulkBlock : kLargestBlock;
    check.require(check.method.options.get<LaunchOptions>().threads.value_or(0) <= most,
                  "has at most {} threads in a block", most);
    if (has_lines(check.method)) check_lines(check, bulk_);
    if (check.method.options.get<KernelOptions>().recopy) check_recopy(check);
    check.require(check.transfer.chase() == nullptr || !is_graph(check.method.options),
                  "has no graph of dependent loads");
  }

  void complete(const Dispatch& dispatch, const Method& method, std::vector<Queue>& queues) const override {
    if (has_lines(method)) add_receivers(dispatch, queues);
  }

  void check_program(const Program& program, const Topology& /*topology*/) const override {
    if (program.clock != ClockChoice::gpu) return;
    std::map<Device, SignalId> completions;
    for (const Queue& queue : program.queues) {
      if (queue.engine == *this &&
          completions.try_emplace(queue.device, queue.completion).first->second != queue.completion)
        throw Unsupported(
            fmt::format("the queues of {} are one kernel, so its clock has no time for each", to_string(queue.device)));
    }
  }

  [[nodiscard]] QueueModel model(const Program& program, const Queue& queue,
                                 const Topology& /*topology*/) const override {
    constexpr double kLineOverhead = 128.0 / 120;
    QueueModel model{{},
                     static_cast<double>(queue.workers.value_or(1)),
                     is_graph(program.options) ? &Costs::graph_launch_us : &Costs::launch_us,
                     &Costs::kernel_start_us,
                     true};
    for (const Command& command : queue.commands) {
      CommandModel& cost = model.commands.emplace_back();
      if (command.op == Op::wait || command.op == Op::signal) cost.own = &Costs::kernel_signal_us;
      if (command.is_work())
        cost = {.landing = &Costs::kernel_copy_us, .rate = queue.workers ? &Costs::block_gb_per_s : nullptr};
      if (command.op == Op::send) model.overhead = kLineOverhead;
    }
    return model;
  }

  [[nodiscard]] std::vector<Method> alternatives(const Method& method, const Queue& queue,
                                                 const Topology& topology) const override {
    std::vector<Method> all;
    parser::vary(method, &LaunchOptions::graph, {true}, all);
    parser::vary(method, &LaunchOptions::threads, {128, 256, 512, 1024}, all);
    if (path_of(bulk_, method.options.get<KernelOptions>().protocol) == KernelPath::vectors) {
      parser::vary(method, &KernelOptions::unroll, {1, 2, 4, 8}, all);
      parser::vary(method, &Caching::hints, {Hints::none, Hints::streaming}, all);
    }
    parser::vary(method, &Method::workers, {1, 4, 16, 64, topology.gpu_info(queue.device).compute_units}, all);
    return all;
  }

 private:
  [[nodiscard]] virtual std::optional<Capabilities> own_capabilities(const GpuFacts& facts) const = 0;

  bool bulk_;
};

class KernelSpec final : public BlockSpec {
 public:
  KernelSpec()
      : BlockSpec({.name = "kernel",
                   .runs_on = RunsOn::compute_units,
                   .has_model = true,
                   .chases = true,
                   .other_names = {"gfx"}},
                  false) {}

  [[nodiscard]] std::vector<Key> keys() const override {
    using enum KeyScope;
    const auto is_plain = [](const Program& /*program*/, const Settings& settings) { return !has_lines(settings); };
    const auto recopies = [this](const Program& program, const Settings& settings) {
      return !has_lines(settings) && has_repeated_opposites(program, *this);
    };
    return {
        parser::number_key({"threads", test, "auto", "of a kernel's block: a multiple of 64"}, &LaunchOptions::threads,
                           read_threads)
            .at(1)
            .with(&Key::tuned)
            .for_engines_with(&Capabilities::thread_blocks)
            .needing("a kernel's blocks"),
        parser::number_key({"unroll", test, "auto", "loads that a kernel's thread has in flight: 1, 2, 4 or 8"},
                           &KernelOptions::unroll, read_unroll)
            .at(1)
            .with(&Key::tuned)
            .needing("engine kernel and the plain protocol", is_plain),
        parser::keyword_key({"hints", test, "auto", "kernel, cpu and staged: whether copies stream past the caches"},
                            &Caching::hints)
            .at(1)
            .with(&Key::tuned)
            .for_engines_with(&Capabilities::cache_hints)
            .needing("engine cpu or staged, or kernel and the plain protocol"),
        parser::keyword_key(
            {"protocol", test, "plain", "kernel and tdm: with ll128 a receiver polls flags in the data"},
            &KernelOptions::protocol)
            .at(1)
            .with(&Key::telling)
            .selecting(Selects::all_transfers)
            .for_engines_with(&Capabilities::ll128)
            .refused_as("has no protocol ll128"),
        parser::flag_key(
            {"recopy", test, "false", "kernel: opposite copies over a host link do all of their times tile by tile"},
            &KernelOptions::recopy)
            .with(&Key::given)
            .with(&Key::telling)
            .needing("opposite copies over a host link, with times", recopies)};
  }

 private:
  [[nodiscard]] std::optional<Capabilities> own_capabilities(const GpuFacts& /*facts*/) const override {
    Capabilities can;
    can.max_sources = kMaxKernelEnds;
    can.fills = can.reads = can.shapes = true;
    can.swap_alignment = 1;
    return can;
  }
};

class TdmSpec final : public BlockSpec {
 public:
  TdmSpec() : BlockSpec({.name = "tdm", .runs_on = RunsOn::compute_units, .has_model = true}, true) {}

  /// Its blocks divide a multiprocessor's memory differently from a kernel's, so one may never start beside the other.
  void check_program(const Program& program, const Topology& topology) const override {
    BlockSpec::check_program(program, topology);
    std::map<Device, std::set<EngineKind>> engines;
    std::set<Device> waiting;
    for (const Queue& queue : program.queues) {
      if (queue.engine->runs_on == RunsOn::compute_units) engines[queue.device].insert(queue.engine);
      if (queue.waits()) waiting.insert(queue.device);
    }
    const std::map<Device, Micros> computing = compute_times(program);
    for (const Device device : waiting) {
      std::set<EngineKind>& others = engines[device];
      if (others.contains(*this) && computing.contains(device))
        throw Unsupported(fmt::format("engine {} and compute steps cannot share {} with prelaunch or 'after'", name,
                                      to_string(device)));
      if (others.erase(*this) != 0 && !others.empty())
        throw Unsupported(fmt::format("engines {} and {} cannot share {} with prelaunch, 'after' or ll128",
                                      name_of(*others.begin()), name, to_string(device)));
    }
  }

 private:
  [[nodiscard]] std::optional<Capabilities> own_capabilities(const GpuFacts& facts) const override {
    Capabilities can;
    can.fan_out_alignment = kVectorBytes;
    can.shapes = true;
    return facts.bulk_copies ? std::optional(can) : std::nullopt;
  }
};

}  // namespace

std::unique_ptr<EngineSpec> kernel_spec() { return std::make_unique<KernelSpec>(); }
std::unique_ptr<EngineSpec> tdm_spec() { return std::make_unique<TdmSpec>(); }

}  // namespace xferlab::executor
