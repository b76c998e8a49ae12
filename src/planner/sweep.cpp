#include "planner/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "model/limits.hpp"
#include "parser/bounds.hpp"
#include "parser/keys.hpp"
#include "planner/blocks.hpp"
#include "planner/placement.hpp"

namespace xferlab {
namespace {

void require_room(const Test& test, std::size_t cases) {
  if (cases > limits::kCases) {
    throw InputError(test.where, fmt::format("the sweep is over the limit of {} cases", limits::kCases));
  }
}

/// The key's values without repeats, such as 1K beside 1024.
std::vector<Node> distinct_values(const Key& key, const Node& value) {
  std::set<std::string> seen;
  std::vector<Node> values = sweep_values(key, value);
  std::erase_if(values, [&](const Node& node) {
    Settings scratch;
    key.read(node, scratch);
    return !seen.insert(to_string(key.show(scratch))).second;
  });
  return values;
}

std::vector<Case> sweep_settings(Case base) {
  const std::vector<SizeRule> rules = size_rules(*base.test, base.variant);
  std::map<const SizeRule*, Layer> layers{{nullptr, case_layer(*base.test, base.variant, nullptr, *base.overrides)}};
  for (const auto& rule : rules) layers[&rule] = case_layer(*base.test, base.variant, &rule, *base.overrides);
  base.settings = default_settings();
  std::vector<Case> cases{base};
  for (const auto& key : all_keys()) {
    std::map<const Assignment*, std::vector<Node>> values_of;
    std::vector<Case> wider;
    for (auto& partial : cases) {
      const Assignment* assignment = find_assignment(layers.at(rule_for(rules, partial.settings.size)), key.name);
      if (assignment == nullptr) {
        wider.push_back(std::move(partial));
        continue;
      }
      auto& values = values_of[assignment];
      if (values.empty()) values = distinct_values(key, substitute(assignment->value, base.bindings));
      require_room(*base.test, cases.size() * values.size());
      for (const auto& value : values) {
        Case& next = wider.emplace_back(partial);
        key.read(value, next.settings);
        if (values.size() > 1) next.swept.emplace_back(key.name);
      }
    }
    cases = std::move(wider);
  }
  return cases;
}

/// Finds each set of ranks once, however many cases have it.
class RankFinder {
 public:
  explicit RankFinder(const Topology& topology) : topology_(&topology) {}

  PlaceList find(const Settings& settings) {
    const Ranks& ranks = settings.ranks;
    const std::size_t rows = settings.matrix ? settings.matrix->rows.size() : 0;
    auto& [asked, placed] =
        known_[{ranks.places.all().data(), ranks.count, ranks.among, rows, is_pairwise(settings.pattern)}];
    asked = ranks.places;  // which keeps its address taken
    if (placed.empty()) placed = PlaceList(rank_places(settings, *topology_));
    return placed;
  }

 private:
  const Topology* topology_;
  std::map<std::tuple<const Place*, std::optional<std::size_t>, Ranks::Among, std::size_t, bool>,
           std::pair<PlaceList, PlaceList>>
      known_;
};

std::size_t distinct_devices(const PlaceList& ranks) {
  std::set<std::pair<Device, std::optional<std::size_t>>> devices;
  for (const auto& place : ranks.all()) devices.emplace(place.device, place.nic);
  return devices.size();
}

/// Ranks that are listed are what they say. Any others stand for a GPU, a host or a NIC each.
std::string stand_in_for(const Ranks& asked, const PlaceList& placed) {
  if (!asked.places.empty()) return {};
  if (distinct_devices(placed) < placed.size()) return "co-located ranks (" + to_string(placed) + ")";
  return asked.among == Ranks::Among::all && !placed[0].device.is_gpu() ? "hosts in place of GPUs" : "";
}

std::vector<Case> place_ranks(Case base, RankFinder& finder) {
  if (base.settings.pattern == Pattern::none) return {base};
  base.ranks = finder.find(base.settings);
  if (const std::size_t devices = distinct_devices(base.ranks); devices == 1) {
    base.notes.push_back(
        fmt::format("the ranks are co-located ({}), so no link between devices is measured", to_string(base.ranks)));
  } else if (devices < base.ranks.size()) {
    base.notes.emplace_back("some ranks share a device, so part of the traffic crosses no link");
  }
  base.stand_in = stand_in_for(base.settings.ranks, base.ranks);
  if (!is_pairwise(base.settings.pattern)) return {base};
  const bool symmetric = base.settings.bidirectional || base.settings.pattern == Pattern::ping_pong;
  require_room(*base.test, base.ranks.size() * (base.ranks.size() - 1) / (symmetric ? 2 : 1));
  std::vector<Case> cases;
  for (std::size_t from = 0; from < base.ranks.size(); ++from) {
    for (std::size_t to = symmetric ? from : 0; to < base.ranks.size(); ++to) {
      if (from != to) cases.emplace_back(base).pair = RankPair{from, to};
    }
  }
  return cases;
}

std::string setting_part(const Case& point, std::string_view name) {
  std::string value = to_string(find_key(name)->show(point.settings));
  std::erase(value, ' ');
  std::ranges::replace(value, ',', '+');
  return fmt::format("/{}={}", name, value);
}

/// What is moved, as opposed to how.
std::string subject(const Case& point, Bytes size) {
  std::string text;
  for (const auto& [name, value] : point.bindings) text += fmt::format("/{}={}", name, value);
  if (point.pair) text += fmt::format("/pair={}-{}", point.pair->from, point.pair->to);
  return text + "/size=" + format_size(size);
}

std::string job_of(const Case& point) {
  std::string job = subject(point, point.settings.size);
  for (const auto* name :
       {"pattern", "ranks", "matrix", "load", "cache", "root", "bidirectional", "stride", "laps", "seed"})
    job += setting_part(point, name);
  return job + std::to_string(std::max<std::size_t>(1, blocks_of(point.settings).count));
}

void note_overridden_variant(Case& point) {
  if (point.variant == nullptr) return;
  for (const auto& own : point.variant->body.settings) {
    if (own.key == kExpect || find_assignment(*point.overrides, own.key) == nullptr) continue;
    point.notes.push_back(fmt::format("--set replaces the '{}' that variant '{}' gives", own.key, point.variant->name));
  }
}

}  // namespace

std::vector<SizeRule> size_rules(const Test& test, const Variant* variant) {
  if (variant == nullptr || variant->body.by_size.empty()) return test.body.by_size;
  return keep_bounds(test.body.by_size, variant->body.by_size);
}

Layer case_layer(const Test& test, const Variant* variant, const SizeRule* rule, const Layer& overrides) {
  Layer layer = test.body.settings;
  if (variant != nullptr) {
    if (!variant->body.transfers.empty()) layer = overlay(layer, {{"pattern", Node::scalar("none")}});
    layer = overlay(layer, variant->body.settings);
  }
  // Sizes that the user has just asked for are refused aloud, not dropped.
  if (find_assignment(overrides, "size") != nullptr) layer = overlay(layer, {{"fit", Node::scalar("false")}});
  if (rule != nullptr) layer = overlay(layer, rule->settings);
  return overlay(layer, overrides);
}

std::vector<const Variant*> variants_of(const Test& test) {
  std::vector<const Variant*> variants;
  variants.reserve(test.variants.size());
  for (const auto& variant : test.variants) variants.push_back(&variant);
  if (variants.empty()) variants.push_back(nullptr);
  return variants;
}

std::string case_id(const Case& point, Bytes size) {
  std::string id =
      point.test->name + (point.variant != nullptr ? "/" + point.variant->name : "") + subject(point, size);
  for (const auto& name : point.swept) {
    if (name != "size") id += setting_part(point, name);
  }
  return id;
}

std::vector<Case> expand_cases(const Test& test, const Layer& overrides, const Topology& topology) {
  std::vector<Case> cases;
  RankFinder finder(topology);
  std::map<std::string, std::size_t> groups;
  // Twice the limit, since `distinct` leaves some out.
  if (combination_count(test.each, {}, topology) > 2 * limits::kCases) require_room(test, kUnlimited);
  for (const auto& bindings : combinations(test.each, {}, topology)) {
    for (const Variant* variant : variants_of(test)) {
      Case base;
      base.test = &test;
      base.variant = variant;
      base.overrides = &overrides;
      base.bindings = bindings;
      note_overridden_variant(base);
      for (auto& swept : sweep_settings(std::move(base))) {
        for (auto& point : place_ranks(std::move(swept), finder)) {
          point.group = groups.try_emplace(job_of(point), groups.size()).first->second;
          cases.push_back(std::move(point));
        }
        require_room(test, cases.size());
      }
    }
  }
  std::ranges::stable_sort(cases, {}, &Case::group);
  return cases;
}

}  // namespace xferlab
