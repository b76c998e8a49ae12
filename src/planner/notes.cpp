#include "planner/notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "parser/keys.hpp"

namespace xferlab {
namespace {

void note_unpinned_memory(Workload& workload, const Topology& topology) {
  const auto asks = [](const Buffer& buffer) {
    return buffer.place.memory != MemoryKind::standard && buffer.place.memory != MemoryKind::pageable;
  };
  if (!topology.has_gpus() && std::ranges::any_of(workload.plan.buffers, asks)) {
    workload.notes.emplace_back("with no GPU, every kind of host memory is ordinary pageable memory");
    workload.stand_in = "pageable memory in place of the kind that it names";
  }
}

/// A row is labelled with its settings, so one that had no effect must say so.
void note_idle_settings(const Case& point, Workload& workload) {
  const Settings& settings = point.settings;
  const Pattern pattern = settings.pattern;
  const auto& transfers = workload.plan.transfers;
  const auto note = [&workload](bool idle, const char* text) {
    if (idle) workload.notes.emplace_back(text);
  };
  note(settings.multi_signal && !settings.prelaunch, "multi_signal does nothing without prelaunch");
  note(settings.bidirectional && pattern != Pattern::p2p, "bidirectional does nothing except in p2p");
  note(pattern == Pattern::none && (settings.algorithm != Algorithm::direct || settings.ranks.count ||
                                    !settings.ranks.places.empty() || settings.ranks.among != Ranks::Among::all),
       "ranks and algorithm do nothing without a pattern");
  note(std::ranges::any_of(transfers,
                           [](const Transfer& transfer) {
                             return transfer.carrier.ways && transfer.carrier.executor != ExecutorKind::b2b;
                           }),
       "ways does nothing except with executor b2b");
  note(std::ranges::any_of(transfers, [](const Transfer& one) { return one.carrier.ways && one.carrier.queues; }),
       "ways does nothing beside queues");
  note(pattern == Pattern::none && workload.size != settings.size &&
           std::ranges::find(point.swept, "size") != point.swept.end(),
       "every transfer has a size of its own, so the sweep of size does nothing");
}

void note_unknown_gpus(const EngineMap& map, const Topology& topology, Workload& workload) {
  const auto beyond = [&topology](const auto& entry) {
    return std::max(entry.first.first, entry.first.second) >= topology.members().front().gpus.size();
  };
  if (std::ranges::any_of(map.engines, beyond))
    workload.notes.emplace_back("engine_map names GPUs that this machine lacks");
}

void note_idle_workers(Workload& workload, const Topology& topology) {
  const auto idle = [&topology](const Transfer& transfer) {
    const Carrier& carrier = transfer.carrier;
    return carrier.workers > 1 && topology.engines_of(carrier.by).at(carrier.engine).max_workers == 1;
  };
  if (workload.plan.knobs.issuer == Issuer::host && std::ranges::any_of(workload.plan.transfers, idle))
    workload.notes.emplace_back("workers does nothing on a copy engine");
}

void note_idle_knobs(const Settings& settings, const Topology& topology, Workload& workload) {
  const auto uses = [&workload](EngineKind engine) {
    return std::ranges::any_of(workload.plan.queues, [engine](const Queue& queue) { return queue.engine == engine; });
  };
  const auto note = [&](std::string_view name, bool applies, const char* need) {
    const Key& key = *find_key(name);
    if (!applies && key.show(settings) != key.show(default_settings()))
      workload.notes.push_back(fmt::format("{} does nothing without {}", name, need));
  };
  const bool has_nic = uses(EngineKind::nic);
  const bool plain_kernel = uses(EngineKind::kernel) && settings.protocol == Protocol::plain;
  note("threads",
       uses(EngineKind::kernel) || uses(EngineKind::tdm) ||
           (settings.issuer == Issuer::gpu && settings.scope == Scope::block),
       "a kernel's blocks");
  note("unroll", plain_kernel, "engine kernel and the plain protocol");
  note("hints", plain_kernel || uses(EngineKind::cpu), "engine cpu, or kernel and the plain protocol");
  for (const auto* name : {"scope", "channels", "min_chunk", "threshold", "depth", "completion"})
    note(name, settings.issuer == Issuer::gpu, "issuer gpu");
  for (const auto* name : {"max_message", "gid_index", "traffic_class", "service_level"})
    note(name, has_nic, "engine nic");
  const auto& nics = topology.node_of(host(0)).nics;
  const bool only_infiniband =
      has_nic && std::ranges::none_of(nics, [](const NicInfo& nic) { return nic.transport == "RoCE"; });
  for (const auto* name : {"gid_index", "traffic_class"})
    note(name, !only_infiniband, "RoCE, or a router between InfiniBand subnets");
  const Pattern pattern = settings.pattern;
  note("root", pattern == Pattern::broadcast || pattern == Pattern::gather || pattern == Pattern::scatter,
       "pattern broadcast, gather or scatter");
  note("stride", pattern == Pattern::ring, "pattern ring");
  note("laps", pattern == Pattern::ping_pong, "pattern ping-pong");
  note("seed", pattern == Pattern::random, "pattern random");
  note("budget", settings.precision.has_value(), "precision");
  note("matrix", settings.pattern != Pattern::none, "a pattern");
}

void note_crowded_load(const Settings& settings, const Topology& topology, Workload& workload) {
  if (settings.load == LoadKind::none) return;
  std::map<Device, std::size_t> workers;
  for (const auto& queue : workload.plan.queues) {
    if (!queue.device.is_gpu()) workers[queue.device] += queue.workers.value_or(1);
  }
  const auto is_full = [&topology](const auto& entry) {
    return entry.second + 1 >= topology.node_of(entry.first).hosts[entry.first.index].cores;
  };
  if (std::ranges::any_of(workers, is_full))
    workload.notes.emplace_back("no processor is free for the load, so the slowdowns include taking turns on one");
}

void note_puts(const Settings& settings, const Topology& topology, Workload& workload) {
  if (settings.issuer != Issuer::gpu) return;
  if (settings.completion == Completion::read_pointer)
    workload.notes.emplace_back("the time ends when the engine has read the packets, which does not prove delivery");
  if (settings.completion == Completion::read_pointer && topology.simulated)
    workload.notes.emplace_back("the model has the read pointer too early: on an MI355X it is slower than a signal");
  if (std::ranges::any_of(workload.plan.transfers, [&](const Transfer& one) { return one.bytes < settings.threshold; }))
    workload.notes.emplace_back("below the threshold, the kernel copies by loads and stores, not by SDMA");
}

void note_network(const Topology& topology, Workload& workload) {
  const auto& transfers = workload.plan.transfers;
  const auto falls_back = [](const Transfer& one) {
    return one.carrier.engine == EngineKind::mpi && one.request.engine == EngineKind::automatic;
  };
  if (std::ranges::any_of(transfers, falls_back)) {
    workload.stand_in = "MPI in place of a NIC";
    workload.notes.push_back("MPI moves the bytes between nodes, since no node has engine nic: " +
                             topology.why_missing(EngineKind::nic));
  }
  const auto waits_afar = [&transfers](const Transfer& one) {
    return std::ranges::any_of(one.after,
                               [&](TransferId id) { return transfers[id].carrier.by.node != one.carrier.by.node; });
  };
  if (std::ranges::any_of(transfers, waits_afar))
    workload.notes.emplace_back(
        "a node learns by an MPI message that another's transfer is done, and the time includes those");
}

/// In a cluster, a NIC that is down on only some nodes has already made an error of the case.
void note_dead_nics(const Settings& settings, const Topology& topology, Workload& workload) {
  const Plan& plan = workload.plan;
  const auto by_nic = [](const Transfer& one) { return one.carrier.engine == EngineKind::nic; };
  if (std::ranges::none_of(plan.transfers, by_nic)) return;
  std::set<std::size_t> passed_over;
  for (const auto& buffer : plan.buffers) {
    const auto& dead = topology.dead_nics(buffer.place.device);
    if (!buffer.place.nic) passed_over.insert(dead.begin(), dead.end());
  }
  if (!std::ranges::all_of(passed_over, [&topology](std::size_t nic) { return topology.is_spare_nic(nic); }))
    workload.stand_in = "a farther NIC in place of one that is down";
  for (std::size_t nic = 0; settings.ranks.among == Ranks::Among::nics && nic < topology.members().front().nics.size();
       ++nic) {
    if (topology.is_spare_nic(nic)) passed_over.insert(nic);
  }
  for (const std::size_t nic : passed_over)
    workload.notes.push_back(fmt::format("{} is down{}, and is left out", nic_name(nic),
                                         topology.is_spare_nic(nic) ? " on every node" : ""));
}

}  // namespace

void add_notes(const Case& point, const Topology& topology, Workload& workload) {
  note_idle_settings(point, workload);
  note_unknown_gpus(point.settings.engine_map, topology, workload);
  if (workload.plan.queues.empty()) return;
  note_unpinned_memory(workload, topology);
  note_idle_workers(workload, topology);
  note_idle_knobs(point.settings, topology, workload);
  note_network(topology, workload);
  note_crowded_load(point.settings, topology, workload);
  note_dead_nics(point.settings, topology, workload);
  note_puts(point.settings, topology, workload);
  if (topology.simulated && point.settings.cache == CacheState::cold)
    workload.notes.emplace_back("a simulated machine has no caches, so cold and hot are the same");
}

}  // namespace xferlab
