#include "planner/shared_reads.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "executor/offers.hpp"

namespace xferlab::planner {
namespace {

/// A copy engine is left out, since one broadcast on it is slower than copies on two.
bool gains_by_broadcast(const Carrier& carrier, executor::Offers& offers) {
  const Topology& topology = offers.topology;
  if (!topology.has(carrier.by) || !topology.engines_of(carrier.by).contains(carrier.engine)) return false;
  const RunsOn unit = carrier.engine->runs_on;
  return (unit == RunsOn::compute_units || unit == RunsOn::host_threads) &&
         offers.of(carrier.by, carrier.engine).fan_out > 1;
}

/// Whether any of one carrier's transfers would share a read, and all that would are aligned well enough.
bool would_share(const Dispatch& dispatch, const std::vector<TransferId>& ids,
                 const std::vector<Regrouping>& regroupings, Bytes alignment) {
  // On the host each copy has a thread of its own, which is worth more than the reads that merging them would save.
  const bool merges = dispatch.carrier(ids.front()).engine->runs_on == RunsOn::compute_units;
  std::map<std::tuple<std::vector<Span>, Bytes, Shape, std::vector<TransferId>>, Bytes> first_offsets;
  std::size_t step = 0;
  bool shares = false;
  for (const TransferId id : ids) {
    const Transfer& transfer = dispatch.transfers()[id];
    if (std::exchange(step, transfer.step) != transfer.step) first_offsets.clear();
    if (transfer.to.empty()) continue;
    const auto [first, fresh] = first_offsets.try_emplace(
        {transfer.from, transfer.bytes, transfer.shape ? *transfer.shape : Shape{}, transfer.after},
        transfer.to.front().offset % alignment);
    if (std::ranges::any_of(transfer.to,
                            [&, own = first->second](const Span& to) { return to.offset % alignment != own; }))
      return false;
    shares |= !transfer.from.empty() &&
              (transfer.to.size() > 1 || (!fresh && merges && regroupings[id] == Regrouping::with_others));
  }
  return shares;
}

bool engine_takes(const Dispatch& dispatch, const std::vector<TransferId>& ids, const Carrier& carrier,
                  executor::Offers& offers) {
  const Capabilities& can = offers.of(carrier.by, carrier.engine);
  try {
    for (const TransferId id : ids) {
      carrier.engine->check_transfer({dispatch, id, dispatch.transfers()[id], carrier, can, offers.settings,
                                      offers.topology, offers.settings.gated()});
    }
  } catch (const Unsupported&) {
    return false;
  }
  return true;
}

/// Keeps each choice that is in use once, in the order of the transfers.
void renumber_choices(Dispatch& dispatch) {
  const std::vector<CarrierChoice> old = std::exchange(dispatch.carrier_choices, {});
  std::map<CarrierChoice, std::uint32_t> numbers;
  std::map<std::uint32_t, std::uint32_t> renumbered;
  for (std::uint32_t& number : dispatch.choice_of) {
    const auto [known, unseen] = renumbered.try_emplace(number);
    if (unseen) {
      const auto [entry, fresh] = numbers.try_emplace(old[number], numbers.size());
      if (fresh) dispatch.carrier_choices.push_back(old[number]);
      known->second = entry->second;
    }
    number = known->second;
  }
}

}  // namespace

void share_reads(Dispatch& dispatch, const std::vector<Regrouping>& regroupings, const Settings& settings,
                 const Topology& topology) {
  executor::Offers offers(topology, settings);
  std::vector<std::vector<TransferId>> open(dispatch.carrier_choices.size());
  std::vector<bool> may_share(open.size());
  for (TransferId id = 0; id < regroupings.size(); ++id) {
    if (regroupings[id] == Regrouping::none) continue;
    open[dispatch.choice_of[id]].push_back(id);
    if (regroupings[id] == Regrouping::with_others || dispatch.transfers()[id].to.size() > 1)
      may_share[dispatch.choice_of[id]] = true;
  }
  for (std::size_t number = 0; number < open.size(); ++number) {
    if (!may_share[number]) continue;
    CarrierChoice choice = dispatch.carrier_choices[number];
    Carrier& carrier = choice.carrier;
    carrier.executor = ExecutorKind::broadcast;
    if (!gains_by_broadcast(carrier, offers) ||
        !would_share(dispatch, open[number], regroupings, offers.of(carrier.by, carrier.engine).fan_out_alignment) ||
        !engine_takes(dispatch, open[number], carrier, offers))
      continue;
    for (const TransferId id : open[number])
      dispatch.choice_of[id] = static_cast<std::uint32_t>(dispatch.carrier_choices.size());
    dispatch.carrier_choices.push_back(std::move(choice));
  }
  if (dispatch.carrier_choices.size() > open.size()) renumber_choices(dispatch);
}

}  // namespace xferlab::planner
