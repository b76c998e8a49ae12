#include "planner/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "parser/keys.hpp"
#include "planner/blocks.hpp"

namespace xferlab {
namespace {

/// What all items show, "mixed" if they differ, or `fallback` if there are none.
template <class Items, class Show>
Value common(const Items& items, Show show, const Value& fallback) {
  if (items.empty()) return fallback;
  const Value first = show(items.front());
  const bool agree = std::ranges::all_of(items, [&](const auto& item) { return Value(show(item)) == first; });
  return agree ? first : Value(std::string("mixed"));
}

/// One span in each place at that end of the transfers.
std::vector<Span> spans_on(const Plan& plan, std::vector<Span> Transfer::* side) {
  std::set<Place> seen;
  std::vector<Span> firsts;
  std::vector<bool> visited(plan.buffers.size());
  const auto add = [&](const Span& span) {
    if (!visited[span.buffer] && seen.insert(plan.place_of(span)).second) firsts.push_back(span);
    visited[span.buffer] = true;
  };
  for (const auto& transfer : plan.transfers) {
    std::ranges::for_each(transfer.*side, add);
    // Both ends of an exchange send and receive.
    if (transfer.exchange) add((side == &Transfer::from ? transfer.to : transfer.from).front());
  }
  // A collective reads best in the order of its devices, and a list of transfers in its own.
  if (firsts.size() > 2) std::ranges::sort(firsts, {}, [&plan](const Span& span) { return plan.place_of(span); });
  return firsts;
}

std::string places_text(const Plan& plan, const std::vector<Span>& spans) {
  std::vector<Place> places;
  places.reserve(spans.size());
  for (const auto& span : spans) places.push_back(plan.place_of(span));
  if (const auto range = as_range(places)) return *range;
  return plan.transfers.empty() ? "" : describe_places(plan, spans);
}

/// The class of link that a transfer's first two ends are joined by.
LinkClass link_class(const Plan& plan, const Transfer& transfer, const Topology& topology) {
  using enum LinkClass;
  if (transfer.from.empty() || transfer.to.empty()) return none;
  const Device from = plan.place_of(transfer.from.front()).device;
  const Device to = plan.place_of(transfer.to.front()).device;
  const auto [low, high] = std::minmax(from, to);
  if (from.node != to.node) return network;
  if (transfer.carrier.engine == EngineKind::nic)
    return from == to && plan.place_of(transfer.from.front()).nic == plan.place_of(transfer.to.front()).nic
               ? nic_loopback
               : nic_within_node;
  if (from == to) return local;
  if (!high.is_gpu()) return numa;
  if (!topology.has(high)) return none;
  if (!low.is_gpu())
    return topology.gpu_info(high).nearest_host.value_or(low.index) == low.index ? near_host : far_host;
  const Link* link = topology.gpu_info(from).link_to(to);
  if (link == nullptr) return none;
  if (link->kind == LinkKind::xgmi) return xgmi;
  return link->kind == LinkKind::pcie ? pcie : direct;
}

LinkClass link_class(const Plan& plan, const Topology& topology) {
  std::set<LinkClass> classes;
  for (const auto& transfer : plan.transfers) classes.insert(link_class(plan, transfer, topology));
  if (classes.empty()) return LinkClass::none;
  return classes.size() == 1 ? *classes.begin() : LinkClass::mixed;
}

void add_settings(const Case& point, const Workload& workload, std::vector<Field>& columns, CaseInfo& info) {
  const std::vector<SizeRule> rules = size_rules(*point.test, point.variant);
  for (const auto& key : all_keys()) {
    const std::string column = setting_column(key.name);
    if (column.empty()) continue;
    const bool swept = std::ranges::find(point.swept, key.name) != point.swept.end();
    const auto sets_it = [&key](const Layer& layer) { return find_assignment(layer, key.name) != nullptr; };
    const bool varied = (point.variant != nullptr && sets_it(point.variant->body.settings)) ||
                        std::ranges::any_of(rules, sets_it, &SizeRule::settings);
    const Value own = key.show(point.settings);
    Value value = key.scope == KeyScope::transfer ? common(workload.transfer_settings, key.show, own) : own;
    if (key.name == "sync")
      value =
          common(workload.plan.transfers, [](const Transfer& transfer) { return name_of(transfer.carrier.sync); }, own);
    if (swept && value == Value(std::string("mixed"))) value = own;
    columns.push_back({column, value});
    if (swept || varied) info.swept.push_back(column);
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
  if (std::ranges::find(point.swept, "ranks") != point.swept.end()) info.swept.emplace_back("placement");
}

}  // namespace

CaseInfo label_case(const Case& point, const Workload& workload, const Topology& topology) {
  const Plan& plan = workload.plan;
  CaseInfo info;
  const bool own_sizes = (point.settings.pattern == Pattern::none || point.settings.matrix) && !plan.transfers.empty();
  info.id = case_id(point, own_sizes ? workload.size : point.settings.size);
  info.test = point.test->name;
  if (point.variant != nullptr) info.variant = point.variant->name;
  const std::vector<Span> from = spans_on(plan, &Transfer::from);
  const std::vector<Span> to = spans_on(plan, &Transfer::to);
  info.from = places_text(plan, from);
  info.to = places_text(plan, to);
  if (!point.ranks.empty()) info.ranks = point.pair ? 2 : point.ranks.size();
  info.size_bytes = plan.transfers.empty() ? point.settings.size : workload.size;
  info.moved_bytes = moved_bytes(plan);
  info.executor = to_string(common(
      plan.transfers, [](const Transfer& t) { return name_of(t.carrier.executor); }, name_of(point.settings.executor)));
  info.engine = to_string(common(
      plan.transfers, [](const Transfer& t) { return name_of(t.carrier.engine); }, name_of(point.settings.engine)));
  info.prelaunch = point.settings.prelaunch;
  info.multi_signal = point.settings.multi_signal;
  std::vector<Field> columns;
  add_settings(point, workload, columns, info);
  const LinkClass link = link_class(plan, topology);
  const auto block_count = [](const Settings& own) { return Value(std::max<std::uint64_t>(1, blocks_of(own).count)); };
  const Value blocks = common(workload.transfer_settings, block_count, block_count(point.settings));
  columns.insert(columns.end(), {{"link", name_of(link)}, {"block_count", blocks}});
  if (blocks_of(point.settings).count > 1 || blocks != Value(std::uint64_t{1})) info.swept.emplace_back("block_count");
  const Settings& settings = point.settings;
  info.traits = {.pattern = settings.pattern,
                 .algorithm = settings.algorithm,
                 .cache = settings.cache,
                 .link = link,
                 .has_matrix = settings.matrix != nullptr,
                 .blocks = std::holds_alternative<std::uint64_t>(blocks) ? std::get<std::uint64_t>(blocks) : 1,
                 .laps = settings.laps,
                 .way = from.size() == 1 && to.size() == 1
                            ? std::optional(Way{plan.place_of(from.front()), plan.place_of(to.front())})
                            : std::nullopt,
                 .placing_columns = placing_columns(columns),
                 .bounds = settings.expect,
                 .precision = settings.precision,
                 .budget = settings.budget};
  info.settings = SharedFields(std::move(columns));
  info.stand_in = point.stand_in.empty() ? workload.stand_in : point.stand_in;
  info.notes = point.notes;
  info.notes.insert(info.notes.end(), workload.notes.begin(), workload.notes.end());
  if (point.settings.phases && info.prelaunch)
    info.notes.emplace_back("with prelaunch, control_us is not part of time_us");
  return info;
}

}  // namespace xferlab
