#include "planner/dispatch.hpp"

#include "executor/delegated_program.hpp"
#include "parser/keys.hpp"
#include "planner/goals/delegation.hpp"
#include "planner/schedules/repeats.hpp"
#include "planner/schedules/rows.hpp"
#include "planner/schedules/staging.hpp"
#include "planner/shared_reads.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>

namespace xferlab::planner {
namespace {

Device choose_device(const Schedule& schedule, const Transfer& transfer, const CarrierChoice& choice) {
  if (const Chase* chase = transfer.chase()) return chase->by;
  if (const auto* device = std::get_if<Device>(&choice.asked_by)) return *device;
  const bool pulls = choice.asked_by == WorkingEnd(Side::destination);
  std::vector<Device> ends;
  for (const auto& span : pulls ? transfer.to : transfer.from) ends.push_back(schedule.place_of(span).device);
  for (const auto& span : pulls ? transfer.from : transfer.to) ends.push_back(schedule.place_of(span).device);
  // A disk does no work.
  const Device first_host{DeviceKind::host, 0, ends.front().node};
  std::erase_if(ends, std::mem_fn(&Device::is_disk));
  if (ends.empty()) return first_host;
  const EngineKind engine = choice.carrier.engine;
  if (engine && engine->reaches_disks) return ends.front();
  if (choice.asked_by != WorkingEnd(Side::automatic) || (engine && engine->crosses_nodes)) return ends.front();

  const DeviceKind wanted = engine && engine->runs_on == RunsOn::host_threads ? DeviceKind::host : DeviceKind::gpu;
  if (const auto found = std::ranges::find(ends, wanted, &Device::kind); found != ends.end()) return *found;
  return engine ? Device{wanted, 0, ends.front().node} : ends.front();
}

/// The device's default, unless that cannot reach the transfer's kinds of memory and another engine can.
EngineKind default_engine(Device device, const Schedule& schedule, const Transfer& transfer, const Topology& topology) {
  if (device.is_host()) return first_engine_on(RunsOn::host_threads);
  if (!topology.has(device)) device = gpu(0);
  if (!topology.has(device)) return {};
  const auto reaches = [&](const EngineOffers::value_type& offer) {
    const auto reaches_end = [&](const Span& span) {
      const MemoryKind memory = schedule.place_of(span).memory;
      return (memory != MemoryKind::pageable || offer.second.pageable_memory) &&
             (memory != MemoryKind::managed || offer.second.managed_memory);
    };
    return !offer.first->crosses_nodes && (offer.second.shapes || !transfer.shape) &&
           std::ranges::all_of(transfer.from, reaches_end) && std::ranges::all_of(transfer.to, reaches_end);
  };
  const GpuInfo& info = topology.gpu_info(device);
  const auto usual = info.engines.find(info.default_engine);
  if (usual == info.engines.end() || reaches(*usual)) return info.default_engine;
  const auto other = std::ranges::find_if(info.engines, reaches);
  return other == info.engines.end() ? info.default_engine : other->first;
}

/// All that needs no knowledge of the machine.
CarrierChoice as_asked(const Transfer& transfer, const Method& method, bool has_blocks) {
  const auto [executor, implied] = method.executor;
  if (implied && method.engine && method.engine != implied)
    throw Unsupported(fmt::format("executor {0} means parallel copies on engine {0}, not on {1}", implied->name,
                                  method.engine->name));
  const EngineKind engine = implied ? implied : method.engine;
  Carrier carrier{
      {},          transfer.group, engine,     executor, method.engine_id, method.peer_engine_id, method.workers,
      method.ways, method.queues,  method.sync};
  carrier.background = transfer.background;
  if (has_blocks && !carrier.queues && !carrier.ways) carrier.queues = 1;
  if (executor == ExecutorKind::automatic) carrier.executor = has_blocks ? ExecutorKind::b2b : ExecutorKind::parallel;
  if (executor == ExecutorKind::automatic && transfer.exchanges()) carrier.executor = ExecutorKind::swap;
  return {std::move(carrier), method.by, engine, method.sync};
}

/// Null if it has no such engine, which is refused later, with the reason.
const Capabilities* offer_for(const Carrier& carrier, const Topology& topology) {
  if (!topology.has(carrier.by)) return nullptr;
  const EngineOffers& offers = topology.engines_of(carrier.by);
  const auto offer = offers.find(carrier.engine);
  return offer == offers.end() ? nullptr : &offer->second;
}

/// The keys that are set and select an engine, those that win first.
std::vector<const Key*> selecting_keys(const Settings& settings) {
  std::vector<const Key*> keys;
  for (const Key& key : parser::all_keys()) {
    if (key.selects != Selects::nothing && parser::is_set(key, settings)) keys.push_back(&key);
  }
  std::ranges::stable_sort(keys, {}, [](const Key* key) { return std::pair(key->selects, key->owner); });
  return keys;
}

EngineKind engine_for_keys(const std::vector<const Key*>& keys, const Schedule& schedule, const Transfer& transfer) {
  if (keys.empty()) return {};
  if (keys.front()->selects == Selects::all_transfers) return keys.front()->owner;
  if (transfer.from.empty() || transfer.to.empty()) return {};
  const Device from = schedule.place_of(transfer.from.front()).device;
  const Device to = schedule.place_of(transfer.to.front()).device;
  return from.node == to.node && (from.is_gpu() || to.is_gpu()) ? keys.front()->owner : EngineKind();
}

/// For a transfer that is beyond a device's default engine; otherwise none.
EngineKind engine_for_places(const Schedule& schedule, const Transfer& transfer, const Topology& topology) {
  const auto any_end = [&](const auto& test) {
    const auto passes = [&](const Span& span) { return test(schedule.place_of(span)); };
    return std::ranges::any_of(transfer.from, passes) || std::ranges::any_of(transfer.to, passes);
  };
  if (const Chase* chase = transfer.chase(); chase != nullptr && chase->by.is_gpu())
    return find_engine([](EngineKind one) { return one->chases && one->runs_on != RunsOn::host_threads; });
  if (any_end([](const Place& end) { return end.nic.has_value(); })) return first_engine_on(RunsOn::nics);
  const Device first = schedule.place_of((transfer.from.empty() ? transfer.to : transfer.from).front()).device;
  if (any_end([&first](const Place& end) { return end.device.node != first.node; })) {
    // The choice is the whole cluster's: a node that lacks the others' NICs must fail, and not get by without.
    const EngineKind offered = find_engine(
        [&topology](EngineKind one) { return one->crosses_nodes && !one->takes_patterns && topology.offers(one); });
    return offered ? offered : first_engine_on(RunsOn::nics);
  }
  if (any_end([](const Place& end) { return end.device.is_disk(); }))
    return find_engine([](EngineKind one) { return one->reaches_disks; });
  return {};
}

/// Makes the choices that the description left open.
void settle(CarrierChoice& choice, const Schedule& schedule, const Transfer& transfer, const Topology& topology) {
  Carrier& carrier = choice.carrier;
  if (!carrier.engine) carrier.engine = engine_for_places(schedule, transfer, topology);
  if (auto* by = std::get_if<Device>(&choice.asked_by)) {
    const Device first = schedule.place_of((transfer.from.empty() ? transfer.to : transfer.from).front()).device;
    by->node = by->node ? topology.node_label(*by->node) : first.node;
  }
  carrier.by = choose_device(schedule, transfer, choice);
  if (!carrier.engine) carrier.engine = default_engine(carrier.by, schedule, transfer, topology);
  if (carrier.sync != SyncKind::automatic) return;
  if (const Capabilities* can = offer_for(carrier, topology)) carrier.sync = can->syncs.front();
}

/// The engine that does a device's sums when the one asked for cannot.
const EngineOffers::value_type& summing_offer(Device device, EngineKind asked, const Topology& topology) {
  if (topology.has(device)) {
    for (const auto& offer : topology.engines_of(device)) {
      if (offer.second.max_sources > 1 && !offer.first->crosses_nodes) return offer;
    }
  }
  throw Unsupported(
      fmt::format("engine {} cannot sum, and {} has no engine that can", name_of(asked), to_string(device)));
}

class Dispatcher {
 public:
  Dispatcher(const Case& point, const Topology& topology)
      : point_(&point), topology_(&topology), settings_(point), selecting_keys_(selecting_keys(point.settings)) {}

  /// The schedule of a collective, broken up as its engines and `chunk_size` need. Nothing if they take it as it is.
  std::optional<Schedule> fitted(const Schedule& schedule) {
    const auto may_change = [this](const Transfer& transfer) {
      return is_collective(transfer) && (transfer.from.size() > 1 || settings_.of(transfer.entry).chunk_size);
    };
    if (std::ranges::none_of(schedule.transfers, may_change)) return std::nullopt;
    std::vector<Breakup> breakups;
    std::set<std::string> notes;
    bool changes = false;
    for (const Transfer& transfer : schedule.transfers) {
      const Breakup& breakup = breakups.emplace_back(breakup_of(schedule, transfer, notes));
      changes = changes || breakup.changes(transfer);
    }
    if (!changes) return std::nullopt;
    Schedule result = broken_up(schedule, breakups, point_->settings.by == WorkingEnd(Side::destination));
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
    return result;
  }

  Dispatch dispatch(std::shared_ptr<const Schedule> schedule) {
    Dispatch result{std::move(schedule), {}, {}};
    result.choice_of.reserve(result.transfers().size());
    std::map<CarrierChoice, std::uint32_t> numbers;
    std::vector<Regrouping> regroupings;
    regroupings.reserve(result.transfers().size());
    auto last = numbers.end();  // neighbours mostly share a choice, which spares the search
    for (const Transfer& transfer : result.transfers()) {
      const Compute* compute = transfer.compute();
      CarrierChoice choice = compute != nullptr ? for_compute(*compute, transfer) : choose_carrier(result, transfer);
      if (needs_help(transfer, choice.carrier)) choice = for_another(result, transfer, choice.carrier);
      regroupings.push_back(regrouping_of(transfer, choice.carrier));
      if (last == numbers.end() || last->first != choice) last = numbers.try_emplace(choice, numbers.size()).first;
      if (numbers.size() > result.carrier_choices.size()) result.carrier_choices.push_back(std::move(choice));
      result.choice_of.push_back(last->second);
    }
    share_reads(result, regroupings, point_->settings, *topology_);
    return result;
  }

 private:
  Regrouping regrouping_of(const Transfer& transfer, const Carrier& carrier) {
    if (carrier.auxiliary || carrier.executor == ExecutorKind::broadcast || transfer.exchanges())
      return Regrouping::none;
    const Settings& own = settings_.of(transfer.entry);
    if (own.executor.kind != ExecutorKind::automatic || own.ways || own.queues) return Regrouping::none;
    return is_collective(transfer) ? Regrouping::with_others : Regrouping::own_destinations;
  }

  /// Whether it is part of a pattern or a goal, which may be carried out in any way.
  bool is_collective(const Transfer& transfer) {
    return transfer.compute() == nullptr && settings_.of(transfer.entry).collective() != Pattern::none;
  }

  /// A rank's steps take one queue, as those of a program take one stream. Without an engine it is refused later.
  [[nodiscard]] CarrierChoice for_compute(const Compute& compute, const Transfer& step) const {
    Carrier carrier;
    carrier.by = compute.on;
    carrier.group = step.group;
    carrier.engine = first_engine_on(compute.on.is_gpu() ? RunsOn::gpu_runtime : RunsOn::host_threads);
    carrier.executor = ExecutorKind::b2b;
    if (const Capabilities* can = offer_for(carrier, *topology_)) carrier.sync = can->syncs.front();
    carrier.auxiliary = true;
    carrier.background = step.background;
    return {carrier, {}, carrier.engine, {}};
  }

  CarrierChoice choose_carrier(const Schedule& schedule, const Transfer& transfer) {
    const Method& method = settings_.of(transfer.entry);
    CarrierChoice choice = as_asked(transfer, method, settings_.blocks().count > 1);
    // A command for each destination would read all the sources again, and some after they have changed.
    const bool unchosen = method.executor.kind == ExecutorKind::automatic || method.executor.engine;
    if (unchosen && stores_to_several(transfer)) choice.carrier.executor = ExecutorKind::broadcast;
    if (leaves_its_engine(schedule, transfer, choice.carrier.engine)) choice.carrier.engine = choice.asked_engine = {};
    if (!choice.carrier.engine) choice.carrier.engine = engine_for_keys(selecting_keys_, schedule, transfer);
    settle(choice, schedule, transfer, *topology_);
    return choice;
  }

  /// Of the two levels of a hierarchical algorithm, a local engine takes the one within nodes.
  bool leaves_its_engine(const Schedule& schedule, const Transfer& transfer, EngineKind engine) {
    if (!engine || engine->crosses_nodes || !settings_.of(transfer.entry).is_hierarchical()) return false;
    const auto is_afar = [&](const Span& span) {
      return schedule.place_of(span).device.node != schedule.place_of(transfer.to.front()).device.node;
    };
    return std::ranges::any_of(transfer.from, is_afar) || std::ranges::any_of(transfer.to, is_afar);
  }

  bool stores_to_several(const Transfer& transfer) {
    return transfer.sums() && transfer.to.size() > 1 && (is_collective(transfer) || transfer.accumulates());
  }

  bool needs_help(const Transfer& transfer, const Carrier& carrier) {
    const Capabilities* can = transfer.sums() && is_collective(transfer) ? offer_for(carrier, *topology_) : nullptr;
    return can != nullptr && can->max_sources == 1;
  }

  /// The sum is staged, so all of its ends are on one device.
  CarrierChoice for_another(const Schedule& schedule, const Transfer& sum, const Carrier& asked) {
    Carrier carrier;
    carrier.by = schedule.place_of(sum.to.front()).device;
    const auto& [engine, can] = summing_offer(carrier.by, asked.engine, *topology_);
    carrier.group = asked.group;
    carrier.engine = engine;
    carrier.executor = stores_to_several(sum) ? ExecutorKind::broadcast : ExecutorKind::b2b;
    carrier.workers = asked.workers;
    carrier.sync = can.syncs.front();
    carrier.auxiliary = true;
    carrier.background = sum.background;
    return {std::move(carrier), {}, engine, {}};
  }

  Breakup breakup_of(const Schedule& schedule, const Transfer& transfer, std::set<std::string>& notes) {
    if (!is_collective(transfer)) return {std::max<Bytes>(1, transfer.bytes), kUnlimited};
    const std::optional<Bytes> chunk_size = settings_.of(transfer.entry).chunk_size;
    Breakup breakup{chunk_size.value_or(transfer.bytes), kUnlimited};
    if (transfer.shape && breakup.changes(transfer))
      throw Unsupported("'chunk_size' does not cut a copy that has rows");
    if (!transfer.sums()) return breakup;
    const Carrier carrier = choose_carrier(schedule, transfer).carrier;
    if (!needs_help(transfer, carrier)) {
      if (const Capabilities* can = offer_for(carrier, *topology_)) breakup.max_sources = can->max_sources;
      if (transfer.from.size() > breakup.max_sources) {
        notes.insert(fmt::format("engine {} adds at most {} sources at once, so longer sums take several passes",
                                 name_of(carrier.engine), breakup.max_sources));
      }
      return breakup;
    }
    // As in RCCL.
    constexpr Bytes kLeastChunk = 4 * kMiB;
    constexpr Bytes kChunks = 4;
    if (!chunk_size) breakup.chunk_bytes = std::max(kLeastChunk, round_up(divide_up(transfer.bytes, kChunks), kKiB));
    const auto& [engine, can] =
        summing_offer(schedule.place_of(home_of(schedule, transfer)).device, carrier.engine, *topology_);
    breakup.max_sources = can.max_sources;
    breakup.staged = true;
    const bool cut = breakup.chunk_bytes < transfer.bytes;
    notes.insert(fmt::format(
        "engine {} cannot sum, so it copies the data to staging buffers, and engine {} sums them{}",
        name_of(carrier.engine), name_of(engine), cut ? ", in chunks of " + format_size(breakup.chunk_bytes) : ""));
    return breakup;
  }

  const Case* point_;
  const Topology* topology_;
  TransferSettings settings_;
  std::vector<const Key*> selecting_keys_;
};

}  // namespace

bool splits_at_nodes(const Settings& settings, const Dispatch& dispatch) {
  return settings.is_hierarchical() && settings.engine && !settings.engine->crosses_nodes &&
         std::ranges::any_of(dispatch.carrier_choices, [](const CarrierChoice& one) {
           return one.carrier.engine && one.carrier.engine->crosses_nodes;
         });
}

Dispatch make_dispatch(Schedule schedule, const Case& point, const Topology& topology) {
  const bool delegated = is_delegated(point.settings);
  Dispatcher dispatcher(point, topology);
  if (auto fitted = delegated ? std::nullopt : dispatcher.fitted(schedule)) schedule = std::move(*fitted);
  if (!schedule.replayed) repeat_schedule(schedule, point.settings.repeat);
  if (point.settings.repeat > 1) check_shapes(schedule);
  auto whole = std::make_shared<const Schedule>(std::move(schedule));
  return delegated ? executor::delegated_dispatch(std::move(whole), point.settings)
                   : dispatcher.dispatch(std::move(whole));
}

}  // namespace xferlab::planner
