#include "planner/notes.hpp"

#include <fmt/format.h>
#include <algorithm>
#include "executor/offers.hpp"
#include "parser/keys.hpp"
#include "planner/dispatch.hpp"

namespace xferlab::planner {
namespace {

void note_unpinned_memory(const Program& program, const Topology& topology, Notes& notes) {
  const auto asks = [](const Buffer& buffer) {
    return buffer.place.memory != MemoryKind::standard && buffer.place.memory != MemoryKind::pageable;
  };
  if (!topology.has_gpus() && std::ranges::any_of(program.buffers(), asks)) {
    notes.lines.emplace_back("with no GPU, every kind of host memory is ordinary pageable memory");
    notes.stand_in = "pageable memory in place of the kind that it names";
  }
}

/// The settings of the steps that are whole patterns.
std::vector<const Settings*> patterns_among(const Case& point) {
  std::vector<const Settings*> steps;
  for (std::size_t entry = 0; point.listed && entry < point.listed->own_settings.size(); ++entry) {
    const auto& own = point.listed->own_settings[entry];
    if (own && own->values.pattern != Pattern::none) steps.push_back(&own->values);
  }
  return steps;
}

/// A row is labelled with its settings, so one that had no effect must say so.
void note_idle_settings(const Case& point, const Dispatch& dispatch, Notes& notes) {
  const Settings& settings = point.settings;
  const auto note = [&notes](bool idle, const char* text) {
    if (idle) notes.lines.emplace_back(text);
  };
  const auto any = [&dispatch](const auto& test) {
    return std::ranges::any_of(dispatch.carrier_choices, test, &CarrierChoice::carrier);
  };
  note(settings.multi_signal && !settings.gated(), "multi_signal does nothing without prelaunch");
  note(settings.bidirectional && settings.collective() != Pattern::p2p, "bidirectional does nothing except in p2p");
  const bool has_algorithm = parser::is_set(*parser::find_key("algorithm"), settings);
  const bool has_goal = settings.goal != Pattern::none;
  const bool has_idle_ranks = point.ranks.empty() && parser::is_set(*parser::find_key("ranks"), settings);
  note(point.listed && !has_goal && patterns_among(point).empty() && (has_algorithm || has_idle_ranks),
       "ranks and algorithm do nothing without a pattern");
  note(point.listed && has_goal && has_algorithm && !splits_at_nodes(settings, dispatch),
       "algorithm does nothing without a pattern");
  note(any([](const Carrier& one) { return one.ways && one.executor != ExecutorKind::b2b; }),
       "ways does nothing except with executor b2b");
  note(any([](const Carrier& one) { return one.ways && one.queues; }), "ways does nothing beside queues");
  note(point.listed && !has_goal && dispatch.schedule->size != settings.size &&
           std::ranges::count(point.swept, parser::find_key("size")) != 0,
       "every transfer has a size of its own, so the sweep of size does nothing");
}

void note_idle_keys(const Program& program, const Case& point, const Topology& topology, Notes& notes) {
  const Settings& settings = point.settings;
  executor::Offers offers(topology, settings);
  const auto has_idle_workers = [&offers](const Carrier& one) {
    return one.workers > 1 && offers.of(one.by, one.engine).max_workers == 1;
  };
  if (std::ranges::any_of(program.carrier_choices, has_idle_workers, &CarrierChoice::carrier)) {
    const bool staged = program.schedule->has_sums() &&
                        std::ranges::any_of(program.carrier_choices, &Carrier::auxiliary, &CarrierChoice::carrier);
    notes.lines.push_back(staged ? Note("workers applies only to the sums") : Note(NoteKind::idle_workers));
  }
  const std::vector<const Settings*> steps = patterns_among(point);
  for (const Key& key : parser::all_keys()) {
    const auto heeds = [&](const Settings* own) { return executor::Offers(topology, *own).honours(key, program); };
    if (!key.needs.empty() && parser::is_set(key, settings) && !offers.honours(key, program) &&
        std::ranges::none_of(steps, heeds))
      notes.lines.push_back(fmt::format("{} does nothing without {}", key.name, key.needs));
  }
  if (!point.listed) return;
  for (const auto& [entry, step] : point.listed->patterns) {
    for (const Key* key : point.listed->own_settings[entry]->keys) {
      if (key->needs.empty() || !parser::is_set(*key, step->settings)) continue;
      const Note idle = fmt::format("a step's {} does nothing without {}", key->name, key->needs);
      if (!executor::Offers(topology, step->settings).honours(*key, program) &&
          std::ranges::count(notes.lines, idle) == 0)
        notes.lines.push_back(idle);
    }
  }
}

void note_crowded_load(const Program& program, const Settings& settings, const Topology& topology, Notes& notes) {
  if (settings.load == LoadKind::none) return;
  std::map<Device, std::size_t> workers;
  for (const auto& queue : program.queues) {
    if (queue.device.is_host()) workers[queue.device] += queue.workers.value_or(1);
  }
  const auto is_full = [&topology](const auto& entry) {
    return entry.second + 1 >= topology.node_of(entry.first).hosts[entry.first.index].cores;
  };
  if (std::ranges::any_of(workers, is_full))
    notes.lines.emplace_back("no processor is free for the load, so the slowdowns include taking turns on one");
}

bool waits_for_other_nodes(const Dispatch& dispatch) {
  for (TransferId id = 0; id < dispatch.transfers().size(); ++id) {
    const auto is_afar = [&](TransferId earlier) {
      return dispatch.carrier(earlier).by.node != dispatch.carrier(id).by.node;
    };
    const Transfer& transfer = dispatch.transfers()[id];
    if (std::ranges::any_of(transfer.after, is_afar) || (transfer.repeat != 0 && is_afar(0))) return true;
  }
  return false;
}

bool crosses_to_own_host(const Program& program, const Topology& topology) {
  return std::ranges::any_of(program.queues, [&topology](const Queue& queue) {
    return queue.far && queue.far->node != queue.device.node &&
           topology.share_a_host(queue.device, {DeviceKind::host, 0, queue.far->node});
  });
}

bool may_be_throttled(const Program& program, const Topology& topology) {
  std::map<std::size_t, std::size_t> spinning;  // by node, beside the timing thread
  for (const auto& queue : program.queues)
    spinning[queue.device.node.value_or(0)] +=
        queue.engine->runs_on == RunsOn::host_threads ? queue.workers.value_or(1) : 0;
  return std::ranges::any_of(spinning, [&topology](const auto& entry) {
    const Topology& node = topology.members()[entry.first];
    std::size_t cores = 0;
    for (const auto& info : node.hosts) cores += info.cores;
    return node.processor_limit && static_cast<double>(std::min(entry.second + 1, cores)) > *node.processor_limit;
  });
}

void note_surroundings(const Program& program, const Topology& topology, Notes& notes) {
  if (std::ranges::any_of(program.buffers(), [](const Buffer& one) { return one.place.memory == MemoryKind::managed; }))
    notes.lines.emplace_back(
        "managed memory moves to whoever touches it, so the copy may not cross the link that it names");
  if (crosses_to_own_host(program, topology))
    notes.lines.emplace_back(
        "some nodes are processes of one host, so what passes between them need not cross a network");
  if (may_be_throttled(program, topology))
    notes.lines.emplace_back("more threads spin than the container has processor time for, so they may be throttled");
}

void note_program(const Program& program, const Case& point, const Topology& topology, Notes& notes) {
  const Settings& settings = point.settings;
  note_unpinned_memory(program, topology, notes);
  note_idle_keys(program, point, topology, notes);
  if (!program.delegated && waits_for_other_nodes(program))
    notes.lines.emplace_back(
        "a node learns by an MPI message that another's transfer is done, and the time includes those");
  const auto crosses = [](const CarrierChoice& one) { return one.carrier.engine->crosses_nodes; };
  if (splits_at_nodes(settings, program))
    notes.lines.push_back(fmt::format("engine {} works within the nodes, and {} between them", name_of(settings.engine),
                                      name_of(std::ranges::find_if(program.carrier_choices, crosses)->carrier.engine)));
  const auto is_timed_compute = [](const Transfer& one) { return one.compute() != nullptr && !one.background; };
  if (std::ranges::any_of(program.transfers(), is_timed_compute) && moved_bytes(*program.schedule) != 0)
    notes.lines.emplace_back("the time, and so the rate, includes the compute steps");
  if (!patterns_among(point).empty() && program.schedule->has_sums())
    notes.lines.emplace_back("the rate counts every copy that a way of summing makes, so compare ways by their times");
  note_crowded_load(program, settings, topology, notes);
  note_surroundings(program, topology, notes);
  if (topology.simulated && program.schedule->has_shapes()) notes.lines.emplace_back(NoteKind::unmodelled_rows);
  if (topology.simulated && settings.cache == CacheState::cold)
    notes.lines.emplace_back("a simulated machine has no caches, so cold and hot are the same");
}

}  // namespace

bool broadcasts_nothing(const Program& program) {
  const auto asks = [](const CarrierChoice& one) { return one.carrier.executor == ExecutorKind::broadcast; };
  const auto fans_out = [](const Queue& queue) {
    return std::ranges::any_of(queue.commands, [](const Command& command) { return command.to.size() > 1; });
  };
  return std::ranges::any_of(program.carrier_choices, asks) && std::ranges::none_of(program.queues, fans_out);
}

Notes notes_of(const Case& point, const PlannedCase& planned, const Topology& topology) {
  Notes notes = point.notes;
  const Dispatch& dispatch = planned.dispatch();
  const bool runs = std::holds_alternative<Runnable>(planned.outcome);
  std::ranges::copy(dispatch.schedule->notes, std::back_inserter(notes.lines));
  if (broadcasts_nothing(planned.program()))
    notes.lines.emplace_back("no source has two destinations, so the broadcast executor issues plain copies");
  if (!dispatch.transfers().empty()) {
    note_idle_settings(point, dispatch, notes);
    if (runs) note_program(planned.program(), point, topology, notes);
    for (const EngineKind engine : dispatch.engines())
      engine->annotate(dispatch, runs, point.settings, topology, notes);
  }
  if (!point.notes.stand_in.empty()) notes.stand_in = point.notes.stand_in;
  if (point.settings.phases && point.settings.prelaunch) notes.lines.emplace_back(NoteKind::untimed_control);
  return notes;
}

}  // namespace xferlab::planner
