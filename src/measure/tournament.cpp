#include "measure/tournament.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/statistics.hpp"
#include "executor/cluster/team.hpp"
#include "model/engine_spec.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {
namespace {

/// Equal for plans that do the same under different names, such as one copy as `parallel` and as `b2b`.
std::string shape_of(const planner::PlannedCase& planned) {
  std::string shape;
  for (const Key& key : parser::all_keys()) {
    if (key.owner) shape += to_string(key.show(planned.settings)) + ' ';
  }
  for (const auto& queue : planned.program().queues) {
    shape += fmt::format("\n{} {} {} {} {} {}:", queue.one_by_one, to_string(queue.device), name_of(queue.engine),
                         queue.engine_id.value_or(0), queue.workers.value_or(0), name_of(queue.sync));
    shape += fmt::format("{} {}", fmt::join(queue.channel_engines, ","), queue.far.value_or(FarEnd{}).nic);
    for (const auto& command : queue.commands) {
      shape += fmt::format(" {}{}/{}", name_of(command.op), command.to.size(), command.signal);
      if (!command.to.empty()) shape += to_string(planned.program().place_of(command.to.front()));
    }
  }
  return shape;
}

/// A transfer's own engine or executor wins over a choice, whose label would then claim what did not run.
void note_own_choices(Score& score) {
  CaseInfo& info = score.info;
  const Settings& asked = score.choice.values;
  if ((!asked.engine || name_of(asked.engine) == info.engine) &&
      (asked.executor.kind == ExecutorKind::automatic || name_of(asked.executor.kind) == info.executor))
    return;
  info.notes.push_back(
      fmt::format("this ran with executor {} on engine {}; transfers keep their own", info.executor, info.engine));
}

std::string family_of(const Score& score) {
  return fmt::format("{} {} {}", score.info.executor, score.info.engine, name_of(score.info.traits.algorithm));
}

}  // namespace

/// The best of each of the three best families.
std::vector<const Tournament::Entrant*> Tournament::leaders_of(const std::vector<Entrant>& field) {
  constexpr std::size_t kLeaders = 3;
  std::vector<const Entrant*> leaders;
  std::set<std::string> families;
  for (const auto& entrant : field) {
    if (families.size() < kLeaders && families.insert(family_of(entrant.score)).second) leaders.push_back(&entrant);
  }
  return leaders;
}

std::optional<TunedSize> Tournament::play(Bytes size, const TuningSpace& space, const ResultObserver& on_finalist) {
  refusal_.reset();
  const Topology& topology = machine_->topology();
  std::vector<Entrant> field = race(space, space.base_choices(topology), {});
  if (field.empty()) return std::nullopt;
  const std::size_t keys_in_base = std::ranges::min(field, {}, [](const Entrant& one) {
                                     return one.score.choice.keys.size();
                                   }).score.choice.keys.size();

  std::vector<Amendment> algorithms;
  for (const Entrant* leader : leaders_of(field))
    std::ranges::move(space.algorithms(leader->score.choice), std::back_inserter(algorithms));
  std::ranges::move(race(space, algorithms, {}), std::back_inserter(field));
  std::ranges::stable_sort(field, {}, [](const Entrant& entrant) { return entrant.score.time_us; });

  // The leaders run again beside their knobs, which also undoes the luck that may have made them leaders.
  std::vector<Amendment> finalists;
  std::vector<Amendment> knobs;
  if (last_winner_) finalists.push_back(*last_winner_);
  for (const Entrant* leader : leaders_of(field)) {
    finalists.push_back(leader->score.choice);
    std::ranges::move(space.refinements(leader->score.choice, leader->first, topology), std::back_inserter(knobs));
  }
  finalists.insert(finalists.end(), knobs.begin(), knobs.end());
  const std::vector<Entrant> final = race(space, finalists, on_finalist);
  if (final.empty()) return std::nullopt;

  TunedSize result{size, pick_winner(final, keys_in_base), std::nullopt, {}};
  last_winner_ = result.winner.choice;
  const auto rival = std::ranges::find_if(
      final, [&](const Entrant& entrant) { return family_of(entrant.score) != family_of(result.winner); });
  if (rival != final.end()) result.runner_up = rival->score;
  for (const auto& entrant : field) result.field.push_back(entrant.score);
  return result;
}

Score Tournament::pick_winner(const std::vector<Entrant>& final, std::size_t keys_in_base) const {
  const auto handicapped = [keys_in_base](const Entrant& entrant) {
    return entrant.score.time_us * (entrant.score.choice.keys.size() > keys_in_base ? 1 + kKnobMargin : 1);
  };
  const Entrant& best = *std::ranges::min_element(final, {}, handicapped);
  for (const auto& entrant : final) {
    const bool holds = last_winner_ && entrant.score.label == choice_label(*last_winner_);
    if (holds && entrant.score.time_us <= best.score.time_us * (1 + kTieMargin)) return entrant.score;
  }
  return best.score;
}

/// The cases of those choices that can run as many cases as any, without repeats of one plan.
std::vector<planner::PlannedCase> Tournament::plan_choices(const TuningSpace& space, std::vector<Amendment> choices) {
  std::set<std::string> labels;
  std::erase_if(choices, [&labels](const Amendment& choice) { return !labels.insert(choice_label(choice)).second; });
  std::vector<planner::PlannedCase> cases = planner::plan_points(*test_, space.points(choices), machine_->topology());
  std::map<std::string, std::pair<std::size_t, std::string>> shapes;
  std::size_t most = 0;
  for (const auto& planned : cases) {
    if (planned.info.status != Status::ok) {
      if (!refusal_) refusal_ = planned.info;
      continue;
    }
    auto& [count, shape] = shapes[planned.info.variant];
    most = std::max(most, ++count);
    shape += shape_of(planned);
  }
  std::set<std::string> seen;
  std::set<std::string> kept;
  for (const auto& choice : choices) {
    const auto& [count, shape] = shapes[choice_label(choice)];
    if (count == most && seen.insert(shape).second) kept.insert(choice_label(choice));
  }
  std::erase_if(cases, [&](const planner::PlannedCase& planned) {
    return planned.info.status != Status::ok || !kept.contains(planned.info.variant);
  });
  return cases;
}

/// Fastest first. A choice that failed anywhere is out.
std::vector<Tournament::Entrant> Tournament::race(const TuningSpace& space, const std::vector<Amendment>& choices,
                                                  const ResultObserver& on_result) {
  const std::vector<planner::PlannedCase> cases = plan_choices(space, choices);
  Runner runner(*machine_, *stop_);
  runner.on_result(on_result);
  const std::vector<CaseResult> results = runner.run(cases);
  std::vector<Entrant> entrants;
  if (*stop_) return entrants;
  if (executor::Team* team = machine_->team()) team->check();
  std::map<std::string, std::vector<std::size_t>> by_label;
  for (std::size_t i = 0; i < results.size(); ++i) by_label[results[i].info.variant].push_back(i);
  for (const auto& choice : choices) {
    const auto own = by_label.extract(choice_label(choice));
    if (!own) continue;
    const std::size_t first = own.mapped().front();
    Score score{choice, own.key(), results[first].info, 1, 1};
    note_own_choices(score);
    score.cases = own.mapped().size();
    if (score.cases > 1)
      score.info.notes.push_back(fmt::format("figures are geometric means over {} cases", score.cases));
    const double share = 1 / static_cast<double>(score.cases);
    for (const std::size_t i : own.mapped()) {
      const Summary summary = analysis::summarise(results[i]).value_or(Summary{});
      if (!results[i].validated && results[i].info.status != Status::unsupported) failures_->push_back(results[i]);
      score.time_us *= std::pow(summary.time_us, share);
      score.gb_per_s *= std::pow(summary.gb_per_s, share);
    }
    if (score.time_us > 0) entrants.push_back({std::move(score), cases[first]});
  }
  // One that fell back to something else, such as the page cache, has not done the job.
  const auto stood_in = [](const Entrant& entrant) { return !entrant.score.info.stand_in.empty(); };
  if (!std::ranges::all_of(entrants, stood_in)) std::erase_if(entrants, stood_in);
  std::ranges::stable_sort(entrants, {}, [](const Entrant& entrant) { return entrant.score.time_us; });
  return entrants;
}

}  // namespace xferlab::measure
