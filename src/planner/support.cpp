#include "planner/support.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace xferlab {
namespace {

std::string on_node(Device device) { return device.node ? " on " + node_name(*device.node) : ""; }

void require_device(Device device, const Topology& topology) {
  if (topology.has(device)) return;
  if (const std::size_t nodes = topology.members().size(); device.node >= nodes) {
    throw Unsupported(fmt::format("there is no {}: this job has {}{}", to_string(device), counted(nodes, "node"),
                                  nodes == 1 ? "; start it with mpirun or srun" : ""));
  }
  const Topology& machine = topology.node_of(device);
  if (device.is_gpu() && !machine.unusable_gpus.empty()) {
    throw RunError(fmt::format("GPUs are present but unusable{}: {}", on_node(device), machine.unusable_gpus));
  }
  throw Unsupported(
      fmt::format("there is no {}: {} has {}", to_string(device), device.node ? "that node" : "this machine",
                  device.is_gpu() ? counted(machine.gpus.size(), "GPU") : counted(machine.hosts.size(), "NUMA node")));
}

const Capabilities& require_engine(const Carrier& carrier, const Topology& topology) {
  if (topology.has(carrier.by)) {
    const EngineOffers& offers = topology.engines_of(carrier.by);
    if (const auto offer = offers.find(carrier.engine); offer != offers.end()) return offer->second;
  }
  const std::string engine = name_of(carrier.engine);
  if (!topology.offers(carrier.engine)) {
    throw Unsupported(fmt::format("engine {} is not available: {}", engine, topology.why_missing(carrier.engine)));
  }
  require_device(carrier.by, topology);
  // Where other nodes have the engine, this one is broken.
  if (const Topology& machine = topology.node_of(carrier.by); !machine.offers(carrier.engine)) {
    throw RunError(fmt::format("engine {} is not available{}: {}", engine, on_node(carrier.by),
                               machine.why_missing(carrier.engine)));
  }
  throw Unsupported(fmt::format("{} has no engine {}", to_string(carrier.by), engine));
}

/// One transfer against the engine that is to carry it.
class TransferCheck {
 public:
  TransferCheck(const Plan& plan, TransferId id, const Topology& topology)
      : plan_(&plan),
        id_(id),
        transfer_(&plan.transfers[id]),
        topology_(&topology),
        can_(&require_engine(transfer_->carrier, topology)) {}

  void run(bool prelaunch) const {
    check_shape();
    check_nodes();
    check_knobs();
    check_protocol();
    check_issuer();
    for (const auto* side : {&transfer_->from, &transfer_->to}) {
      for (const auto& span : *side) check_reach(plan_->place_of(span), prelaunch);
    }
    for (const auto& to : transfer_->to) {
      const Device destination = plan_->place_of(to).device;
      const Device source = transfer_->from.empty() ? destination : plan_->place_of(transfer_->from.front()).device;
      require(source.is_gpu() || destination.is_gpu() || can_->host_to_host, "does not copy between host buffers");
      require(!can_->picks_own_device || transfer_->carrier.by == (source.is_gpu() ? source : destination),
              "cannot be told which GPU copies; the runtime decides");
    }
    require((can_->waits && can_->gates) || !prelaunch, "has no gates for prelaunch");
  }

 private:
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> lack, Args&&... args) const {
    if (holds) return;
    throw Unsupported(fmt::format("engine {} of {} {}, for {}", name_of(transfer_->carrier.engine),
                                  to_string(transfer_->carrier.by), fmt::format(lack, std::forward<Args>(args)...),
                                  describe_transfer(*plan_, id_)));
  }

  void check_shape() const {
    const std::size_t sources = transfer_->from.size();
    require(sources > 0 || can_->fills, "cannot fill");
    require(!transfer_->to.empty() || can_->reads, "cannot read without a destination");
    require(sources <= 1 || can_->max_sources > 1, "cannot sum several sources");
    require(sources <= can_->max_sources, "sums at most {} sources", can_->max_sources);
  }

  void check_nodes() const {
    const Carrier& carrier = transfer_->carrier;
    require(!carrier.peer_engine_id || carrier.engine == EngineKind::nic, "takes no peer_engine_id");
    if (crosses_nodes(carrier.engine)) return;
    for (const auto* side : {&transfer_->from, &transfer_->to}) {
      for (const auto& span : *side) {
        require(plan_->place_of(span).device.node == carrier.by.node, "cannot reach another node");
        require(!plan_->place_of(span).nic, "does not go through a NIC");
      }
    }
  }

  void check_knobs() const {
    const Carrier& carrier = transfer_->carrier;
    require(std::ranges::find(can_->syncs, carrier.sync) != can_->syncs.end(), "has no sync '{}'",
            name_of(carrier.sync));
    require(can_->max_threads == 0 || plan_->knobs.threads.value_or(0) <= can_->max_threads,
            "has at most {} threads in a block", can_->max_threads);
    require(can_->max_workers == 1 || carrier.workers.value_or(1) <= can_->max_workers, "has at most {} for a queue",
            counted(can_->max_workers, "worker"));
    if (carrier.engine == EngineKind::nic) return;  // its route checks the NICs
    for (const std::size_t id : carrier.engine_ids) {
      require(can_->engine_ids != 0, "takes no engine_id");
      require(id < can_->engine_ids, "has no engine_id {}, only 0 to {}", id, can_->engine_ids - 1);
    }
  }

  void require_plain_copies(const char* with) const {
    const ExecutorKind executor = transfer_->carrier.executor;
    require(transfer_->from.size() == 1 && !transfer_->to.empty() &&
                (executor == ExecutorKind::parallel || executor == ExecutorKind::b2b),
            "only copies from one place to another with {}", with);
  }

  void check_protocol() const {
    if (plan_->knobs.protocol != Protocol::ll128) return;
    require(can_->ll128, "has no protocol ll128");
    require_plain_copies("protocol ll128");
    const Device by = transfer_->carrier.by;
    for (const auto& span : transfer_->to) {
      const Device to = plan_->place_of(span).device;
      const Link* link = topology_->gpu_info(by).link_to(to);
      require(to == by || (to.is_gpu() && link != nullptr && link->whole_lines),
              "has no promise that a line arrives whole at {}, which ll128 needs", to_string(to));
      require(to == by || transfer_->carrier.engine != EngineKind::tdm || link->kind == LinkKind::xgmi,
              "has no promise that the lines of a bulk store arrive whole at {}", to_string(to));
    }
  }

  void check_issuer() const {
    if (plan_->knobs.issuer != Issuer::gpu) return;
    require(can_->gpu_issues, "{}",
            transfer_->carrier.engine == EngineKind::sdma ? "needs HIP for issuer gpu" : "has no issuer gpu");
    require_plain_copies("issuer gpu");
    require(plan_->probe == Probe::none, "has no probes with issuer gpu");
    for (const std::size_t id : transfer_->carrier.engine_ids) {
      require(id % 2 == 0 || !topology_->gpu_info(transfer_->carrier.by).sdma.odd_engines_miss_gpu_doorbells,
              "hangs when a kernel rings the odd engine_id {}", id);
    }
  }

  void check_reach(const Place& place, bool prelaunch) const {
    const EngineKind engine = transfer_->carrier.engine;
    const Device by = transfer_->carrier.by;
    require(place.memory != MemoryKind::managed || (engine != EngineKind::sdma && engine != EngineKind::nic),
            "cannot reach managed memory, whose pages may move under it");
    if (crosses_nodes(engine)) return;
    // A runtime may copy these on the calling thread, which would then wait for a gate that it is itself to open.
    const bool may_block = place.memory == MemoryKind::pageable || place.memory == MemoryKind::managed;
    require(!(may_block && prelaunch && can_->pageable_memory), "cannot prelaunch a copy of {} memory",
            name_of(place.memory));
    if (!by.is_gpu()) {
      require(!place.device.is_gpu() || place.memory == MemoryKind::managed, "cannot reach the memory of {}",
              to_string(place.device));
    } else if (place.memory == MemoryKind::pageable) {
      require(can_->pageable_memory, "cannot reach pageable memory");

    } else if (place.device.is_gpu() && place.device != by) {
      require(topology_->gpu_info(by).link_to(place.device) != nullptr, "has no peer access to {}",
              to_string(place.device));
    }
  }

  const Plan* plan_;
  TransferId id_;
  const Transfer* transfer_;
  const Topology* topology_;
  const Capabilities* can_;
};

void require_memory_kind(const Place& place, const Topology& topology) {
  if (place.memory == MemoryKind::standard || place.memory == MemoryKind::pageable) return;
  // The kinds of host memory differ only in how a GPU sees them.
  if (!place.device.is_gpu() && topology.gpus.empty()) return;
  const auto& kinds = place.device.is_gpu() ? topology.gpu_memory_kinds : topology.host_memory_kinds;
  if (std::ranges::find(kinds, place.memory) == kinds.end()) {
    throw Unsupported(
        fmt::format("this machine has no {} memory on {}", name_of(place.memory), to_string(place.device)));
  }
}

/// Sums and checksums work on 4-byte words, and a sum is exact only if every copy before it keeps floats whole.
void require_whole_words(const Plan& plan) {
  const bool sums =
      std::ranges::any_of(plan.transfers, [](const Transfer& transfer) { return transfer.from.size() > 1; });
  const auto skewed = [](const Span& span) { return span.offset % sizeof(float) != 0; };
  for (TransferId id = 0; id < plan.transfers.size(); ++id) {
    const Transfer& transfer = plan.transfers[id];
    if (!sums && !transfer.to.empty()) continue;
    if (transfer.bytes % sizeof(float) != 0 || std::ranges::any_of(transfer.from, skewed) ||
        std::ranges::any_of(transfer.to, skewed)) {
      throw Unsupported(fmt::format("{} needs sizes and offsets that are multiples of 4, and {} has others",
                                    sums ? "a case with a sum" : "a read", describe_transfer(plan, id)));
    }
  }
}

}  // namespace

void require_supported_transfers(const Plan& plan, const Settings& settings, const Topology& topology) {
  if (!topology.nodes.empty() && (settings.load != LoadKind::none || settings.phases))
    throw Unsupported("load and phases measure one machine; with --fleet they run on each");
  for (const auto& buffer : plan.buffers) {
    require_device(buffer.place.device, topology);
    require_memory_kind(buffer.place, topology.node_of(buffer.place.device));
  }
  for (TransferId id = 0; id < plan.transfers.size(); ++id) TransferCheck(plan, id, topology).run(settings.prelaunch);
  require_whole_words(plan);
}

void require_load(const Plan& plan, const Settings& settings, const Topology& topology) {
  if (settings.load == LoadKind::none) return;
  if (settings.phases) throw Unsupported("phases are timed in runs of their own, which have no load");
  for (const Device device : working_devices(plan)) {
    if (device.is_gpu() && !topology.engines_of(device).contains(EngineKind::kernel))
      throw Unsupported(fmt::format("a load on {} is a kernel: {}", to_string(device),
                                    topology.node_of(device).why_missing(EngineKind::kernel)));
  }
}

}  // namespace xferlab
