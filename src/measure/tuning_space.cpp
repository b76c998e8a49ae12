#include "measure/tuning_space.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>
#include <span>

#include "measure/tuned_copy.hpp"
#include "parser/assignments.hpp"
#include "parser/key_makers.hpp"
#include "parser/keys.hpp"
#include "planner/cases/job_key.hpp"
#include "planner/cases/library_cases.hpp"

namespace xferlab::measure {
namespace {

using Ways = std::vector<std::optional<std::size_t>>;

void add_key(const Key* key, std::vector<const Key*>& keys) {
  if (std::ranges::count(keys, key) == 0) keys.push_back(key);
}

/// Ways that cut the longest queue into 2, 3, 4, 8, ... nearly equal queues.
Ways ways_to_try(const Program& program) {
  std::size_t longest = 0;
  for (const auto& queue : program.queues)
    longest = std::max(longest, static_cast<std::size_t>(std::ranges::count_if(queue.commands, &Command::moves_data)));
  std::set<std::size_t> ways;
  for (std::size_t queues = 2; queues < longest; queues = queues < 4 ? queues + 1 : 2 * queues)
    ways.insert(divide_up(longest, queues));
  return {ways.begin(), ways.end()};
}

/// Whether the case's transfers differ in that, which only `auto` can make them do.
template <class Member>
bool mixes(const planner::PlannedCase* planned, Member Carrier::* member) {
  if (planned == nullptr) return false;
  std::set<Member> seen;
  for (const CarrierChoice& choice : planned->dispatch().carrier_choices) {
    if (!choice.carrier.auxiliary) seen.insert(choice.carrier.*member);
  }
  return seen.size() > 1;
}

std::vector<ExecutorChoice> executors_to_try(const planner::PlannedCase* given) {
  using enum ExecutorKind;
  std::vector<ExecutorChoice> executors{{parallel}, {broadcast}, {b2b}, {swap}};
  if (mixes(given, &Carrier::executor)) executors.push_back({automatic});
  return executors;
}

/// On one machine a NIC is no way to copy that anyone would choose.
std::vector<EngineKind> engines_to_try(const Topology& topology, const planner::PlannedCase* given) {
  std::vector<EngineKind> engines(topology.nodes.empty() && !mixes(given, &Carrier::engine) ? 0 : 1);
  std::ranges::copy_if(all_engines(), std::back_inserter(engines), [&topology](EngineKind engine) {
    return topology.offers(engine) && (!engine->crosses_nodes || !topology.nodes.empty());
  });
  return engines;
}

bool keeps_job(const Key& key, const planner::Case& point, const Settings& other_values) {
  if (key.role != Role::method || key.tells_apart(Sameness::circumstances)) return false;
  planner::Case other = point;
  key.copy(other_values, other.settings);
  return planner::job_key(other, Sameness::circumstances) == planner::job_key(point, Sameness::circumstances);
}

/// Whether `tune` may pick among the points' values of the key, which it may not if they change the work.
bool is_choice(const Key& key, const std::vector<planner::SweepPoint>& points) {
  return std::ranges::all_of(
      points, [&](const planner::Case& point) { return keeps_job(key, point, points.front().settings); });
}

}  // namespace

bool leaves_the_job(const Key& key, const Settings& settings) {
  planner::Case point;
  point.settings = settings;
  return keeps_job(key, point, parser::default_settings());
}

TuningSpace::TuningSpace(const Test& test, std::vector<planner::SweepPoint> points, const planner::PlannedCase* given)
    : test_(&test), given_(given) {
  // The first point stands for the rest, and a library's has lost the keys of other engines.
  std::ranges::stable_partition(points,
                                [](const planner::SweepPoint& one) { return !planner::is_delegated(one.settings); });
  std::vector<const Key*> axes;
  std::ranges::copy_if(points.front().swept, std::back_inserter(axes), [&](const Key* key) {
    return pinned(*key) != nullptr && !parser::has_variable(*pinned(*key)) && is_choice(*key, points);
  });
  std::set<std::string> labels;
  for (auto& point : points) {
    const Amendment own{axes, point.settings};
    if (labels.insert(choice_label(own)).second) listed_.push_back(own);
    if (choice_label(own) != choice_label(listed_.front())) continue;
    std::erase_if(point.swept, [&axes](const Key* key) { return std::ranges::count(axes, key) != 0; });
    point.settings.fit = {};
    jobs_.push_back(std::move(point));
  }
  const bool chooses_way = !has_one_way() || given == nullptr;
  for (const std::string_view name : {"executor", "engine", "prelaunch"}) {
    const Key* key = parser::find_key(name);
    const bool has_variable = pinned(*key) != nullptr && parser::has_variable(*pinned(*key));
    if (chooses_way ? !has_variable : name == "engine") base_keys_.push_back(key);
  }
  for (const Key* key : axes) add_key(key, base_keys_);
}

const Assignment* TuningSpace::pinned(const Key& key) const {
  return parser::find_assignment(test_->body.settings, key.name);
}

/// Knobs stand in the order of the table of keys, so that a choice has one label however it was reached.
void TuningSpace::add_knob(const Key& key, Amendment& choice) const {
  add_key(&key, choice.keys);
  std::ranges::sort(std::span(choice.keys).subspan(base_keys_.size()), std::less{});
}

void TuningSpace::drop_knob(const Key& key, Amendment& choice) const {
  if (std::ranges::count(base_keys_, &key) == 0) std::erase(choice.keys, &key);
}

std::vector<Amendment> TuningSpace::base_choices(const Topology& topology) const {
  const std::optional<Amendment> given = given_choice();
  if (has_one_way() && given) return {*given};
  std::vector<Amendment> choices = listed_;
  const auto widen = [&]<class T>(std::string_view name, T Method::* member, const std::vector<T>& values) {
    if (pinned(*parser::find_key(name)) != nullptr) return;
    for (const Amendment& choice : std::exchange(choices, {})) {
      for (const T& value : values) choices.emplace_back(choice).values.*member = value;
    }
  };
  widen("executor", &Method::executor, executors_to_try(given_));
  widen("engine", &Method::engine, engines_to_try(topology, given_));
  widen("prelaunch", &Method::prelaunch, std::vector{false, true});
  for (auto& choice : choices) {
    choice.keys = base_keys_;
    if (pinned(*parser::find_key("engine")) != nullptr && planner::is_delegated(choice.values))
      choice.values.executor = {};
  }
  if (given) choices.push_back(*given);
  return choices;
}

std::vector<Amendment> TuningSpace::library_choices(const Topology& topology) const {
  if (given_ == nullptr || jobs_.size() != 1 || !is_plain_copy(*given_)) return {};
  std::vector<Amendment> choices = base_choices(topology);
  std::erase_if(choices, [](const Amendment& choice) {
    return choice.values.prelaunch || choice.values.executor.kind != ExecutorKind::b2b;
  });
  return choices;
}

std::optional<Amendment> TuningSpace::given_choice() const {
  if (given_ == nullptr) return std::nullopt;
  const planner::SweepPoint& open = jobs_.front();
  Amendment choice{base_keys_, given_->settings};
  for (const Key& key : parser::all_keys()) {
    const Assignment* own = pinned(key);
    const bool varies = std::ranges::count(open.swept, &key) != 0 || (own != nullptr && parser::has_variable(*own));
    if (!varies && key.show(given_->settings) != key.show(open.settings) && leaves_the_job(key, given_->settings))
      add_knob(key, choice);
  }
  return choice;
}

std::vector<Amendment> TuningSpace::algorithms(const Amendment& base) const {
  const Key* key = parser::find_key("algorithm");
  const Pattern pattern = jobs_.front().settings.pattern;
  std::vector<Amendment> choices;
  if (pinned(*key) != nullptr || (!is_reduction(pattern) && pattern != Pattern::all_gather &&
                                  pattern != Pattern::all_to_all && pattern != Pattern::broadcast))
    return choices;
  for (const Algorithm algorithm : {Algorithm::ring, Algorithm::one_shot, Algorithm::hierarchical}) {
    // Without sums, one shot is the direct algorithm.
    if (algorithm == Algorithm::one_shot && !is_reduction(pattern)) continue;
    choices.emplace_back(base).values.algorithm = algorithm;
    add_knob(*key, choices.back());
  }
  return choices;
}

/// `base` with each value that the base choices on its engine have for the key.
std::vector<Amendment> TuningSpace::with_base_values(const Amendment& base, const Key& key,
                                                     const Topology& topology) const {
  std::vector<Amendment> choices;
  std::set<std::string> seen;
  for (const Amendment& other : base_choices(topology)) {
    if (other.values.engine == base.values.engine && seen.insert(to_string(key.show(other.values))).second)
      key.copy(other.values, choices.emplace_back(base).values);
  }
  return choices;
}

/// `base` with the one key in which each method differs from `planned`.
std::vector<Amendment> TuningSpace::with_each(const Amendment& base, const Settings& planned,
                                              const std::vector<Method>& methods) const {
  std::vector<Amendment> choices;
  for (const Method& other : methods) {
    Settings values = planned;
    static_cast<Method&>(values) = other;
    const auto changed = std::ranges::find_if(parser::all_keys(), [&](const Key& key) {
      return key.role == Role::method && key.show(values) != key.show(planned);
    });
    if (changed == parser::all_keys().end() || pinned(*changed) != nullptr) continue;
    // The winner's keys are written for all the jobs, so they must not change even one that cannot run.
    if (!std::ranges::all_of(jobs_, [&](const planner::Case& job) { return keeps_job(*changed, job, values); }))
      continue;
    changed->copy(values, choices.emplace_back(base).values);
    add_knob(*changed, choices.back());
  }
  return choices;
}

std::vector<Amendment> TuningSpace::other_executors(const Amendment& base, const Topology& topology) const {
  if (has_one_way()) return {};
  Amendment whole = base;
  for (const std::string_view name : {"ways", "queues"}) drop_knob(*parser::find_key(name), whole);
  return with_base_values(whole, *parser::find_key("executor"), topology);
}

std::vector<Amendment> TuningSpace::splits(const Amendment& base, const planner::PlannedCase& planned) const {
  std::vector<Method> methods;
  if (planned.program().carrier(0).queues) {
    parser::vary(planned.settings, &Method::queues, {2, 4, 8}, methods);
  } else {
    parser::vary(planned.settings, &Method::ways, ways_to_try(planned.program()), methods);
  }
  return with_each(base, planned.settings, methods);
}

std::vector<Amendment> TuningSpace::neighbours(const Amendment& base, const planner::PlannedCase& planned,
                                               const Topology& topology) const {
  if (has_one_way()) return {};
  const Program& program = planned.program();
  const Queue& queue = program.queues.front();
  const Method& method = planned.settings;
  std::vector<Method> methods;
  std::ranges::move(queue.engine->alternatives(method, queue, topology), std::back_inserter(methods));
  constexpr Bytes kWorthCutting = kMiB;
  const Bytes longest = std::ranges::max(program.transfers(), {}, &Transfer::bytes).bytes;
  if (program.schedule->has_dependencies() && planned.settings.collective() != Pattern::none &&
      longest >= kWorthCutting && !program.schedule->has_shapes())
    parser::vary(method, &Method::chunk_size, {round_up(longest / 2, kKiB), round_up(longest / 8, kKiB)}, methods);
  parser::vary(method, &Method::multi_signal, {true}, methods);
  std::vector<SyncKind> syncs = topology.engines_of(queue.device).at(queue.engine).syncs;
  std::erase(syncs, queue.sync);
  parser::vary(method, &Method::sync, syncs, methods);
  parser::vary(method, &Method::by, {Side::destination}, methods);

  std::vector<Amendment> choices;
  for (const Key* key : std::span(base.keys).subspan(base_keys_.size())) drop_knob(*key, choices.emplace_back(base));
  for (const Key* key : base_keys_)
    std::ranges::move(with_base_values(base, *key, topology), std::back_inserter(choices));
  std::ranges::move(algorithms(base), std::back_inserter(choices));
  std::ranges::move(with_each(base, planned.settings, methods), std::back_inserter(choices));
  return choices;
}

std::vector<planner::SweepPoint> TuningSpace::points(const Amendment& choice) const {
  std::vector<planner::SweepPoint> all = jobs_;
  for (planner::SweepPoint& point : all) {
    choice.apply(point.settings);
    point.variant = choice_label(choice);
    std::ranges::copy(choice.keys, std::back_inserter(point.varied));
  }
  return all;
}

std::string choice_label(const Amendment& choice) {
  std::string label;
  for (const Key* key : choice.keys)
    label += fmt::format("{}{}={}", label.empty() ? "" : " ", key->name, to_string(key->show(choice.values)));
  return label;
}

}  // namespace xferlab::measure
