#include "planner/cases/library_cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "parser/keys.hpp"

namespace xferlab::planner {
namespace {

bool is_beyond_library(const Key& key, const Settings& settings) {
  constexpr auto kFollowed =
      std::to_array<std::string_view>({"engine", "prelaunch", "multi_signal", "from_offset", "to_offset"});
  return key.role == Role::method && key.owner != settings.engine && std::ranges::count(kFollowed, key.name) == 0;
}

bool is_swept_in(const SweepPoint& point, const Key& key) { return std::ranges::count(point.swept, &key) != 0; }
bool is_overridden_in(const SweepPoint& point, const Key& key) {
  return parser::find_assignment(*point.overrides, key.name) != nullptr;
}

std::vector<const Key*> keys_for_other_engines(const SweepPoint& point) {
  // Blocks are part of the work. A test for machines without an engine would only repeat the one that it stands beside.
  if (blocks_of(point.settings).count > 1 || point.source->requirements.without) return {};
  const Key& engine = *parser::find_key("engine");
  std::vector<const Key*> keys;
  for (const Key& key : parser::all_keys()) {
    if (!is_beyond_library(key, point.settings) || key.given || key.type == KeyType::blocks) continue;
    const bool for_others =
        is_swept_in(point, engine) ||
        (!is_overridden_in(point, key) && (is_overridden_in(point, engine) || is_swept_in(point, key)));
    if (for_others && (is_swept_in(point, key) || parser::is_set(key, point.settings))) keys.push_back(&key);
  }
  // A test that crosses its ways with prelaunch compares ways, and the library that --set brings in is one more.
  const Key& prelaunch = *parser::find_key("prelaunch");
  if (is_overridden_in(point, engine) && is_swept_in(point, prelaunch) && !is_overridden_in(point, prelaunch) &&
      std::ranges::any_of(keys, [&point](const Key* key) { return is_swept_in(point, *key); }))
    keys.push_back(&prelaunch);
  return keys;
}

void set_keys_aside(const std::vector<const Key*>& keys, SweepPoint& point) {
  std::vector<std::string_view> names;
  for (const Key* key : keys) {
    key->copy(parser::default_settings(), point.settings);
    std::erase(point.swept, key);
    std::erase(point.varied, key);
    names.push_back(key->name);
  }
  point.notes.lines.push_back(fmt::format("engine {} chooses its own schedule, so it runs without the test's {}",
                                          name_of(point.settings.engine), fmt::join(names, " and ")));
}

std::vector<std::string> values_beside_work(const Settings& settings) {
  std::vector<std::string> values;
  for (const Key& key : parser::all_keys()) {
    if (key.role != Role::work) values.push_back(to_string(key.show(settings)));
  }
  return values;
}

}  // namespace

bool is_delegated(const Settings& settings) {
  return settings.engine && settings.engine->takes_patterns && settings.pattern != Pattern::none &&
         settings.pattern != Pattern::random;
}

bool library_ignores(const Key& key, const Settings& settings) {
  return is_beyond_library(key, settings) && parser::is_set(key, settings);
}

void merge_library_cases(std::vector<SweepPoint>& job) {
  std::map<std::vector<std::string>, bool> seen;  // and whether the first of them lost a key
  std::vector<SweepPoint> kept;
  for (SweepPoint& point : job) {
    if (is_delegated(point.settings)) {
      const std::vector<const Key*> keys = keys_for_other_engines(point);
      if (!keys.empty()) set_keys_aside(keys, point);
      const auto [first, fresh] = seen.try_emplace(values_beside_work(point.settings), !keys.empty());
      if (!fresh && (first->second || !keys.empty())) continue;
    }
    kept.push_back(std::move(point));
  }
  job = std::move(kept);
}

bool take_lone_gpu_once(SweepPoint& point) {
  const Settings& settings = point.settings;
  const auto& places = point.ranks.all();
  if (!is_delegated(settings) || is_pairwise(settings.pattern) || settings.matrix || settings.ranks.count ||
      !settings.ranks.places.empty() || is_swept_in(point, *parser::find_key("engine")) ||
      !places.front().device.is_gpu() || places.front() != places.back())
    return false;
  point.ranks = PlaceList(std::vector{places.front()});
  return true;
}

}  // namespace xferlab::planner
