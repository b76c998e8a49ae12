#include <fmt/format.h>

#include <algorithm>

#include "engine/catalog.hpp"
#include "engine/nccl/calls.hpp"
#include "engine/nccl/nccl_engine.hpp"
#include "program/support.hpp"

namespace xferlab {
namespace {

Capabilities library_capabilities(const GpuFacts& gpu) {
  Capabilities can;
  can.fan_out = can.max_sources = kUnlimited;
  can.gates = gpu.stream_waits;
  return can;
}

/// The library tells machines apart by NCCL_HOSTID where that is set, and refuses two ranks on one GPU of one machine.
void require_own_gpus(const Program& program, const Topology& topology) {
  std::map<std::array<std::string, 3>, Device> seen;
  for (const Device member : nccl::members_of(program)) {
    const Topology& node = topology.node_of(member);
    const std::string& address = topology.gpu_info(member).pci_address;
    const auto [entry, fresh] =
        seen.try_emplace({node.hostname, to_string(field_value(node.environment, "NCCL_HOSTID")), address}, member);
    // Partitions of a GPU may share its address.
    const Device other = entry->second;
    if (fresh || (other != member && (other.node == member.node || address.empty() || node.hostname.empty()))) continue;
    if (other == member) {
      throw Unsupported(
          fmt::format("engine nccl needs a GPU for each rank, and {} has several ranks", to_string(member)));
    }
    throw Unsupported(
        fmt::format("engine nccl needs a GPU for each rank, and {} is also {}; to share it, give each "
                    "process its own NCCL_HOSTID",
                    to_string(member), to_string(other)));
  }
}

/// Each stage is several entries of a stream, which holds about 1000 behind a closed gate.
void require_few_gated_stages(const Queue& queue) {
  constexpr std::ptrdiff_t kMostGatedStages = 128;
  const std::ptrdiff_t stages = 1 + std::ranges::count(queue.commands, Op::barrier, &Command::op);
  if (queue.commands.front().op == Op::wait && stages > kMostGatedStages) {
    throw Unsupported(fmt::format("engine nccl prelaunches at most {} calls in a row, and this case has {}",
                                  kMostGatedStages, stages));
  }
}

class NcclSpec final : public EngineSpec {
 public:
  NcclSpec() : EngineSpec({.name = "nccl", .crosses_nodes = true, .takes_patterns = true, .spellings = {"rccl"}}) {}

  std::unique_ptr<Engine> offer(Topology& topology, const Drivers& drivers) const override {
    if (drivers.on_paper) throw RunError("a simulated machine has no model of the library's schedules");
    GpuRuntime& runtime = drivers.need(drivers.runtime);
    nccl::Library library(std::ranges::any_of(topology.gpus, &GpuInfo::is_amd));
    for (std::size_t i = 0; i < topology.gpus.size(); ++i)
      topology.gpus[i].engines[*this] = library_capabilities(runtime.facts().gpus[i]);
    std::ranges::move(library.facts(), std::back_inserter(topology.environment));
    return nccl::make_engine(std::move(library), runtime);
  }

  void check_transfer(const TransferCheck& check) const override {
    for (const Span& span : check.transfer.to) {
      const Device device = check.dispatch.place_of(span).device;
      check.require(device.is_gpu(), "reaches only the memory of GPUs");
      if (check.topology.engines_of(device).contains(*this)) continue;
      // A rank that only receives carries no transfer, so nothing else asks.
      throw RunError(fmt::format("engine nccl is not available for {}: {}", to_string(device),
                                 check.topology.node_of(device).why_missing(*this)));
    }
    for (const Span& span : check.transfer.from)
      check.require(check.dispatch.place_of(span).device.is_gpu(), "reaches only the memory of GPUs");
  }

  void check_program(const Program& program, const Topology& topology) const override {
    if (!program.uses(*this)) return;
    require_own_gpus(program, topology);
    require_few_gated_stages(program.queues.front());
  }

  void annotate(const Dispatch& dispatch, bool runs, const Settings& settings, const Topology& /*topology*/,
                Notes& notes) const override {
    if (!runs || !dispatch.uses(*this)) return;
    notes.lines.emplace_back("the library chooses its own algorithm and routes, so the row has no bound");
    if (settings.repeat > 1)
      notes.lines.emplace_back("a rank starts each repeat when its own part of the one before is done");
  }
};

}  // namespace

std::unique_ptr<EngineSpec> nccl_spec() { return std::make_unique<NcclSpec>(); }

}  // namespace xferlab
