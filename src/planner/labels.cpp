#include "planner/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "parser/keys.hpp"

namespace xferlab::planner {
namespace {

constexpr std::string_view kMixed = "mixed";

/// What all items show, "mixed" if they differ, or `fallback` if there are none.
template <class Items, class Show>
Value common(const Items& items, Show show, const Value& fallback) {
  if (items.empty()) return fallback;
  const Value first = show(*items.begin());
  const bool agree = std::ranges::all_of(items, [&](const auto& item) { return Value(show(item)) == first; });
  return agree ? first : Value(std::string(kMixed));
}

/// One span in each place at that end of the transfers.
std::vector<Span> spans_on(const Schedule& schedule, std::vector<Span> Transfer::* side) {
  std::set<Place> seen;
  std::vector<Span> firsts;
  std::vector<bool> visited(schedule.buffers.size());
  const auto add = [&](const Span& span) {
    if (!visited[span.buffer] && seen.insert(schedule.place_of(span)).second) firsts.push_back(span);
    visited[span.buffer] = true;
  };
  for (const auto& transfer : schedule.transfers) {
    if (transfer.background) continue;
    std::ranges::for_each(transfer.*side, add);
    // Both ends of an exchange send and receive.
    if (transfer.exchanges()) add((side == &Transfer::from ? transfer.to : transfer.from).front());
  }
  // A collective reads best in the order of its devices, and a list of transfers in its own.
  if (firsts.size() > 2)
    std::ranges::sort(firsts, {}, [&schedule](const Span& span) { return schedule.place_of(span); });
  return firsts;
}

std::string places_text(const Schedule& schedule, const PlaceList& places) {
  if (schedule.transfers.empty()) return {};
  const auto range = as_range(places.all());
  return range ? *range : join_places(places.all());
}

PlaceList named_ranks(const PlaceList& ranks) {
  if (std::ranges::none_of(ranks.all(), [](const Place& place) { return place.nic.has_value(); })) return ranks;
  std::vector<Place> places(ranks.size());
  std::ranges::transform(ranks.all(), places.begin(), &Place::as_named);
  return PlaceList(std::move(places));
}

/// The class of link that a transfer's first two ends are joined by.
LinkClass link_class(const Schedule& schedule, const Transfer& transfer, EngineKind engine, const Topology& topology) {
  using enum LinkClass;
  const Chase* chase = transfer.chase();
  if (transfer.from.empty() || (transfer.to.empty() && chase == nullptr)) return none;
  const Device from = schedule.place_of(transfer.from.front()).device;
  const Device to = chase != nullptr ? chase->by : schedule.place_of(transfer.to.front()).device;
  const auto [low, high] = std::minmax(from, to);
  if (from.is_disk() || to.is_disk()) return disk;
  const bool by_nic = chase == nullptr && engine && engine->runs_on == RunsOn::nics;
  if (from.node != to.node && !topology.share_a_host(from, to)) return network;
  if (from.node != to.node && !by_nic) return same_host;
  if (by_nic)
    return from == to && schedule.place_of(transfer.from.front()).nic == schedule.place_of(transfer.to.front()).nic
               ? nic_loopback
               : nic_within_node;
  if (from == to) return local;
  if (high.is_host()) return numa;
  if (!topology.has(high)) return none;
  if (low.is_host())
    return topology.gpu_info(high).nearest_host.value_or(low.index) == low.index ? near_host : far_host;
  const Link* link = topology.gpu_info(from).link_to(to);
  if (link == nullptr) return none;
  if (link->kind == LinkKind::xgmi) return xgmi;
  if (link->kind == LinkKind::nvlink) return nvlink;
  return link->kind == LinkKind::pcie ? pcie : direct;
}

LinkClass link_class(const Dispatch& dispatch, const Topology& topology) {
  std::set<LinkClass> classes;
  for (TransferId id = 0; id < dispatch.transfers().size(); ++id) {
    if (dispatch.transfers()[id].background || dispatch.transfers()[id].compute() != nullptr) continue;
    classes.insert(link_class(dispatch, dispatch.transfers()[id], dispatch.carrier(id).engine, topology));
  }
  if (dispatch.delegated && classes.size() > 1) classes.erase(LinkClass::local);  // each rank's own chunk
  if (classes.empty()) return LinkClass::none;
  return classes.size() == 1 ? *classes.begin() : LinkClass::mixed;
}

/// Without the sums that are done for a copy engine, which a note names.
std::vector<CarrierChoice> asked_choices(const Dispatch& dispatch) {
  std::vector<CarrierChoice> asked;
  std::ranges::remove_copy_if(dispatch.carrier_choices, std::back_inserter(asked), &Carrier::auxiliary,
                              &CarrierChoice::carrier);
  return asked.empty() ? dispatch.carrier_choices : asked;
}

/// Settings with the value that all of the case's transfers have for the key, which may be their own. If they differ,
/// the test's where it sweeps the key, and otherwise null.
const Settings* settings_for(const Key& key, const Case& point, const Dispatch& dispatch) {
  const Settings* own = &point.settings;
  std::vector<const Settings*> all;
  if (point.listed && key.scope == KeyScope::step && key.name != "pattern") {
    for (const auto& [entry, step] : point.listed->patterns) all.push_back(&step->settings);
  } else if (point.listed && key.scope == KeyScope::transfer && !dispatch.transfers().empty() &&
             (key.type != KeyType::axis || own->goal == Pattern::none)) {  // other rows are a goal's schedule
    for (const auto& entry : point.listed->own_settings) {
      const Settings* next = entry && std::ranges::count(entry->keys, &key) != 0 ? &entry->values : own;
      if (all.empty() || all.back() != next) all.push_back(next);
    }
  }
  if (all.empty()) return own;
  const Value first = key.show(*all.front());
  if (std::ranges::all_of(all, [&](const Settings* one) { return key.show(*one) == first; })) return all.front();
  return std::ranges::count(point.swept, &key) != 0 ? own : nullptr;
}

Value shown(const Key& key, const Case& point, const Dispatch& dispatch) {
  if (key.name == "algorithm" && dispatch.delegated) return std::string("auto");
  if (key.name == "algorithm" && point.settings.goal != Pattern::none) return {};
  if (key.name == "sync") {
    const auto sync = [](const CarrierChoice& one) { return one.carrier.sync; };
    const std::vector<CarrierChoice> asked = asked_choices(dispatch);
    const bool agree = std::ranges::adjacent_find(asked, std::not_equal_to{}, sync) == asked.end();
    if (asked.empty() || (!agree && std::ranges::count(point.swept, &key) != 0)) return key.show(point.settings);
    return agree ? name_of(sync(asked.front())) : std::string(kMixed);
  }
  const Settings* settings = settings_for(key, point, dispatch);
  return settings != nullptr ? key.show(*settings) : std::string(kMixed);
}

bool has_rows(const Case& point, const Dispatch& dispatch) {
  const Settings* rows = settings_for(*parser::find_key("rows"), point, dispatch);
  const Settings* planes = settings_for(*parser::find_key("planes"), point, dispatch);
  return rows == nullptr || planes == nullptr || rows->rows != Axis{} || planes->planes != Axis{};
}

std::vector<std::string> placing_columns(const Case& point, const Dispatch& dispatch) {
  std::vector<std::string> columns;
  const Settings* working = settings_for(*parser::find_key("by"), point, dispatch);
  if (working != nullptr && std::holds_alternative<Device>(working->by)) columns.emplace_back("by");
  for (const std::string& name : names_of_places(point.bindings)) columns.push_back("each_" + name);
  return columns;
}

void add_settings(const Case& point, const Dispatch& dispatch, std::vector<Field>& columns, CaseInfo& info) {
  for (const auto& key : parser::all_keys()) {
    const std::string column = parser::setting_column(key.name);
    if (column.empty()) continue;
    columns.push_back({column, shown(key, point, dispatch)});
    if (std::ranges::count(point.swept, &key) != 0 || std::ranges::count(point.varied, &key) != 0)
      info.swept.push_back(column);
  }
  for (const auto& [name, value] : point.bindings) {
    columns.push_back({"each_" + name, value});
    info.swept.push_back("each_" + name);
  }
  if (point.ranks.empty()) return;
  columns.push_back({"placement", to_string(point.ranks)});
  if (point.pair) {
    columns.push_back({"pair", fmt::format("{}-{}", point.pair->from, point.pair->to)});
    info.swept.emplace_back("pair");
  }
  if (std::ranges::count(point.swept, parser::find_key("ranks")) != 0) info.swept.emplace_back("placement");
}

}  // namespace

CaseInfo label_case(const Case& point, const Dispatch& dispatch, const Notes& notes, const Topology& topology) {
  const Schedule& schedule = dispatch;
  CaseInfo info;
  const bool own_sizes =
      (point.settings.collective() == Pattern::none || point.settings.matrix) && !schedule.transfers.empty();
  info.id = point.id(own_sizes ? schedule.size : point.settings.size);
  info.test = point.test;
  info.variant = point.variant;
  CaseFacts facts;
  facts.sources = PlaceList(named_places(schedule, spans_on(schedule, &Transfer::from)));
  facts.destinations = PlaceList(named_places(schedule, spans_on(schedule, &Transfer::to)));
  if (const Chase* chase = schedule.transfers.empty() ? nullptr : schedule.transfers.front().chase())
    facts.destinations = std::exchange(facts.sources, PlaceList({Place{chase->by}}));
  info.from = places_text(schedule, facts.sources);
  info.to = places_text(schedule, facts.destinations);
  if (!point.ranks.empty()) info.ranks = point.pair ? 2 : point.ranks.size();
  info.size_bytes = schedule.transfers.empty() ? point.settings.size : schedule.size;
  info.moved_bytes = moved_bytes(schedule);
  const std::vector<CarrierChoice> asked = asked_choices(dispatch);
  const auto executor = [](const CarrierChoice& one) { return name_of(one.carrier.executor); };
  const auto engine = [](const CarrierChoice& one) { return name_of(one.carrier.engine); };
  info.executor = to_string(common(asked, executor, parser::find_key("executor")->show(point.settings)));
  const auto is_first_kind = [&asked](const CarrierChoice& one) {
    return one.carrier.executor == asked.front().carrier.executor;
  };
  if (std::ranges::all_of(asked, is_first_kind))
    info.executor_kind = asked.empty() ? point.settings.executor.kind : asked.front().carrier.executor;
  info.engine = to_string(common(asked, engine, name_of(point.settings.engine)));
  info.prelaunch = point.settings.prelaunch;
  info.multi_signal = point.settings.multi_signal;
  std::vector<Field> columns;
  add_settings(point, dispatch, columns, info);
  const LinkClass link = link_class(dispatch, topology);
  TransferSettings own(point);
  const auto block_count = [&own](const Transfer& transfer) {
    own.of(transfer.entry);
    return Value(std::max<std::uint64_t>(1, own.blocks().count));
  };
  const Value blocks = common(schedule.transfers, block_count, std::max<std::uint64_t>(1, own.blocks().count));
  columns.insert(columns.end(), {{"link", name_of(link)}, {"block_count", blocks}});
  if (blocks_of(point.settings).count > 1 || blocks != Value(std::uint64_t{1})) info.swept.emplace_back("block_count");
  const Settings& settings = point.settings;
  std::ranges::copy(point.generated.columns, std::back_inserter(columns));
  facts.placement = named_ranks(point.ranks);
  facts.link = link;
  facts.delegated = dispatch.delegated.has_value();
  const auto has_matrix = [](const auto& step) { return step.second->settings.matrix != nullptr; };
  facts.has_matrix =
      settings.matrix != nullptr || (point.listed && std::ranges::any_of(point.listed->patterns, has_matrix));
  const auto engine_of = [](const CarrierChoice& one) { return one.carrier.engine; };
  facts.engine = asked.empty() ? settings.engine : engine_of(asked.front());
  if (std::cmp_not_equal(std::ranges::count(asked, facts.engine, engine_of), asked.size())) facts.engine = {};
  if (const auto* count = std::get_if<std::uint64_t>(&blocks)) facts.blocks = *count;
  facts.items = point.generated.items;
  facts.strided = has_rows(point, dispatch);
  facts.placing_columns = placing_columns(point, dispatch);
  info.traits = parser::traits_of(settings, std::move(facts));
  info.settings = SharedFields(std::move(columns));
  info.stand_in = notes.stand_in;
  info.partly_validated = schedule.partly_validated;
  info.notes = notes.lines;
  return info;
}

}  // namespace xferlab::planner
