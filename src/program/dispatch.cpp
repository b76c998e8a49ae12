#include "program/dispatch.hpp"

#include <fmt/format.h>
#include <algorithm>

namespace xferlab {
namespace {

Device choose_device(const Schedule& schedule, const Transfer& transfer, const Booking& booking) {
  if (const auto* device = std::get_if<Device>(&booking.asked_by)) return *device;
  const bool pulls = booking.asked_by == WorkingEnd(Side::destination);
  std::vector<Device> ends;
  for (const auto& span : pulls ? transfer.to : transfer.from) ends.push_back(schedule.place_of(span).device);
  for (const auto& span : pulls ? transfer.from : transfer.to) ends.push_back(schedule.place_of(span).device);
  const EngineKind engine = booking.carrier.engine;
  if (booking.asked_by != WorkingEnd(Side::automatic) || (engine && engine->crosses_nodes)) return ends.front();

  const DeviceKind wanted = engine && engine->works_on_hosts ? DeviceKind::host : DeviceKind::gpu;
  if (const auto found = std::ranges::find(ends, wanted, &Device::kind); found != ends.end()) return *found;
  return engine ? Device{wanted, 0, ends.front().node} : ends.front();
}

/// The device's default, unless that cannot reach the transfer's kinds of memory and another engine can.
EngineKind default_engine(Device device, const Schedule& schedule, const Transfer& transfer, const Topology& topology) {
  if (device.is_host()) return engine_with(&EngineTraits::works_on_hosts);
  if (!topology.has(device)) device = gpu(0);
  if (!topology.has(device)) return {};
  const auto reaches = [&](const EngineOffers::value_type& offer) {
    const auto reaches_end = [&](const Span& span) {
      const MemoryKind memory = schedule.place_of(span).memory;
      return (memory != MemoryKind::pageable || offer.second.pageable_memory) &&
             (memory != MemoryKind::managed || offer.second.managed_memory);
    };
    return !offer.first->crosses_nodes && std::ranges::all_of(transfer.from, reaches_end) &&
           std::ranges::all_of(transfer.to, reaches_end);
  };
  const GpuInfo& info = topology.gpu_info(device);
  const auto usual = info.engines.find(info.default_engine);
  if (usual == info.engines.end() || reaches(*usual)) return info.default_engine;
  const auto other = std::ranges::find_if(info.engines, reaches);
  return other == info.engines.end() ? info.default_engine : other->first;
}

/// All that needs no knowledge of the machine.
Booking as_asked(const Transfer& transfer, const Method& method, bool has_blocks) {
  const auto [executor, implied] = method.executor;
  if (implied && method.engine && method.engine != implied)
    throw Unsupported(fmt::format("executor {0} means parallel copies on engine {0}, not on {1}", implied->name,
                                  method.engine->name));
  const EngineKind engine = implied ? implied : method.engine;
  Carrier carrier{
      {},          transfer.group, engine,     executor, method.engine_id, method.peer_engine_id, method.workers,
      method.ways, method.queues,  method.sync};
  if (has_blocks && !carrier.queues && !carrier.ways) carrier.queues = 1;
  if (executor == ExecutorKind::automatic) carrier.executor = has_blocks ? ExecutorKind::b2b : ExecutorKind::parallel;
  if (executor == ExecutorKind::automatic && transfer.exchange) carrier.executor = ExecutorKind::swap;
  return {std::move(carrier), method.by, engine, method.sync};
}

void settle(Booking& booking, const Schedule& schedule, const Transfer& transfer, const Method& method,
            const Topology& topology) {
  Carrier& carrier = booking.carrier;
  for (const EngineKind engine : all_engines()) {
    if (carrier.engine || !engine->claims(schedule, transfer, method, topology)) continue;
    carrier.engine = engine;
    if (!engine->crosses_nodes) booking.asked_engine = engine;  // by one of its keys, and not by the places
  }
  if (auto* by = std::get_if<Device>(&booking.asked_by)) {
    const Device first = schedule.place_of((transfer.from.empty() ? transfer.to : transfer.from).front()).device;
    by->node = by->node ? topology.node_label(*by->node) : first.node;
  }
  carrier.by = choose_device(schedule, transfer, booking);
  if (!carrier.engine) carrier.engine = default_engine(carrier.by, schedule, transfer, topology);
  if (carrier.sync != SyncKind::automatic || !topology.has(carrier.by)) return;
  const EngineOffers& offers = topology.engines_of(carrier.by);
  if (const auto offer = offers.find(carrier.engine); offer != offers.end()) carrier.sync = offer->second.syncs.front();
}

}  // namespace

Dispatch make_dispatch(std::shared_ptr<const Schedule> schedule, const Case& point, const Topology& topology) {
  Dispatch dispatch{std::move(schedule), {}, {}};
  dispatch.booking_of.reserve(dispatch.transfers().size());
  TransferSettings settings(point);
  std::map<Booking, std::uint32_t> numbers;
  for (const Transfer& transfer : dispatch.transfers()) {
    const Method& method = settings.of(transfer.entry);
    Booking booking = as_asked(transfer, method, settings.blocks().count > 1);
    settle(booking, dispatch, transfer, method, topology);
    const auto [entry, fresh] = numbers.try_emplace(booking, numbers.size());
    if (fresh) dispatch.bookings.push_back(std::move(booking));
    dispatch.booking_of.push_back(entry->second);
  }
  return dispatch;
}

}  // namespace xferlab
