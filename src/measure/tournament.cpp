#include "measure/tournament.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <set>

#include "model/engine_rules.hpp"
#include "parser/keys.hpp"
#include "planner/planner.hpp"

namespace xferlab::measure {
namespace {

/// One round can be wrong by this much, so a choice that is no further behind may still be the best.
constexpr double kRoundMargin = 0.1;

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
      shape += fmt::format(" {}{}/{}/{}", name_of(command.op), command.to.size(), command.bytes, command.signal);
      if (!command.to.empty()) shape += to_string(planned.program().place_of(command.to.front()));
    }
  }
  return shape;
}

bool is_same_family(const Entrant& a, const Entrant& b) {
  const CaseInfo& one = a.planned();
  const CaseInfo& other = b.planned();
  return one.executor == other.executor && one.engine == other.engine && one.traits.algorithm == other.traits.algorithm;
}

/// How far behind it another may be and still tie, which is further where its own rounds disagree.
double tie_margin_of(const Entrant& cheapest) { return std::clamp(cheapest.spread(), kTieMargin, kRoundMargin); }

/// Of those within the margin of the cheapest, by default a tie: the incumbent, or else the one with the fewest keys.
Entrant* preferred_among(const std::vector<Entrant*>& ranked, const std::string& incumbent, double margin = 0) {
  if (ranked.empty()) return nullptr;
  const double most_cost = ranked.front()->cost() * (1 + std::max(margin, tie_margin_of(*ranked.front())));
  Entrant* best = nullptr;
  for (Entrant* entrant : ranked) {
    if (entrant->cost() > most_cost) break;
    if (entrant->label() == incumbent) return entrant;
    if (best == nullptr || entrant->choice().keys.size() < best->choice().keys.size()) best = entrant;
  }
  return best;
}

Entrant* runner_up_to(const Entrant& winner, const std::vector<Entrant*>& ranked) {
  const auto found =
      std::ranges::find_if(ranked, [&winner](const Entrant* one) { return !is_same_family(*one, winner); });
  return found == ranked.end() ? nullptr : *found;
}

/// The cheapest of each family and number of queues but the leader's, as far as they are close to the cheapest of all.
std::vector<const Entrant*> close_rivals(const Entrant& leader, const std::vector<Entrant*>& ranked, std::size_t most) {
  std::vector<const Entrant*> rivals;
  for (const Entrant* entrant : ranked) {
    if (rivals.size() == most || entrant->cost() > ranked.front()->cost() * (1 + kRoundMargin)) break;
    const auto is_alike = [entrant](const Entrant* other) {
      return is_same_family(*entrant, *other) && entrant->queues() == other->queues();
    };
    if (!is_alike(&leader) && std::ranges::none_of(rivals, is_alike)) rivals.push_back(entrant);
  }
  return rivals;
}

std::vector<Entrant*> rank_by_cost(std::vector<Entrant*> entrants) {
  std::erase_if(entrants, [](const Entrant* one) { return !one->is_valid(); });
  // One that fell back to something else, such as the page cache, has not done the job.
  const auto stood_in = [](const Entrant* one) { return !one->score().info.stand_in.empty(); };
  if (!std::ranges::all_of(entrants, stood_in)) std::erase_if(entrants, stood_in);
  std::ranges::stable_sort(entrants, {}, &Entrant::cost);
  return entrants;
}

std::vector<Entrant*> on_engine(const std::string& engine, std::vector<Entrant*> entrants) {
  std::erase_if(entrants, [&engine](const Entrant* one) { return one->engine() != engine; });
  return entrants;
}

std::vector<std::string> engines_among(const std::vector<Entrant*>& entrants) {
  std::vector<std::string> engines;
  for (const Entrant* entrant : entrants) {
    if (std::ranges::count(engines, entrant->engine()) == 0) engines.push_back(entrant->engine());
  }
  return engines;
}

}  // namespace

std::optional<TunedSize> Tournament::play(Bytes size, const TuningSpace& space, const ResultObserver& on_finalist) {
  refusal_.reset();
  now_.size = size;
  std::optional<TunedSize> tuned;
  try {
    tuned = search(space, on_finalist);
    remember(tuned);
  } catch (const Interrupted&) {
    tuned.reset();
  }
  now_ = Contest();
  return tuned;
}

std::optional<TunedSize> Tournament::search(const TuningSpace& space, const ResultObserver& on_finalist) {
  const Entrants field = enter(space, space.base_choices(machine_->topology()));
  const auto given_choice = space.given_choice();
  Entrant* given = given_choice ? now_.by_label.at(choice_label(*given_choice)) : nullptr;

  // The bests of the last size go first, since they set the time to beat.
  for (const auto& [engine, best] : last_bests_) {
    for (Entrant* entrant : enter(space, {best.choice})) {
      if (!entrant->has_run()) run_trial(*entrant);
      if (entrant->is_valid()) now_.trends[engine] = history_.trend(best.label, now_.size, entrant->cost());
    }
  }
  try_promising(field);
  // The library chooses among these, even if they cannot win here.
  for (Entrant* entrant : enter(space, space.library_choices(machine_->topology()))) {
    if (!entrant->has_run() && !history_.has_failed(entrant->label())) run_trial(*entrant);
  }
  for (const std::string& engine : engines_among(ranking())) improve(space, engine);
  seek_runner_up();

  const Entrants final = run_final(given);
  if (final.empty()) return std::nullopt;
  for (const Entrant* entrant : final) {
    if (on_finalist) std::ranges::for_each(entrant->results(), on_finalist);
  }
  return conclude(final, given);
}

std::vector<planner::PlannedCase> Tournament::runnable_cases(const TuningSpace& space, const Amendment& choice) {
  std::vector<planner::PlannedCase> cases = planner::plan_points(*test_, space.points(choice), machine_->topology());
  const auto is_refused = [](const planner::PlannedCase& one) { return one.info.status != Status::ok; };
  if (const auto refused = std::ranges::find_if(cases, is_refused); refused != cases.end() && !refusal_)
    refusal_ = refused->info;
  std::erase_if(cases, is_refused);
  return cases;
}

/// The entrants for those choices that can run as many cases as any of the first to enter. Choices whose plans are the
/// same share the entrant of the first.
Tournament::Entrants Tournament::enter(const TuningSpace& space, const std::vector<Amendment>& choices) {
  std::vector<std::pair<const Amendment*, std::vector<planner::PlannedCase>>> fresh;
  for (const Amendment& choice : choices) {
    if (*stop_) throw Interrupted();
    if (!now_.by_label.try_emplace(choice_label(choice)).second) continue;
    fresh.emplace_back(&choice, runnable_cases(space, choice));
    if (now_.entrants.empty()) now_.cases = std::max(now_.cases, fresh.back().second.size());
  }
  for (auto& one : fresh) {
    const Amendment* choice = one.first;
    Entrant::Cases cases = std::move(one.second);
    if (cases.empty() || cases.size() != now_.cases) continue;
    std::string shape;
    for (const planner::PlannedCase& planned : cases) shape += shape_of(planned);
    Entrant*& entrant = now_.by_shape[std::hash<std::string>{}(shape)];
    const auto replan = [this, &space, own = *choice] { return runnable_cases(space, own); };
    if (entrant == nullptr) entrant = &now_.entrants.emplace_back(*choice, std::move(cases), replan, *machine_, *stop_);
    now_.by_label[choice_label(*choice)] = entrant;
  }
  Entrants entrants;
  for (const Amendment& choice : choices) {
    if (Entrant* entrant = now_.by_label.at(choice_label(choice))) entrants.push_back(entrant);
  }
  return entrants;
}

Tournament::Entrants Tournament::everyone() {
  Entrants all;
  for (Entrant& entrant : now_.entrants) all.push_back(&entrant);
  return all;
}

Tournament::Entrants Tournament::ranking() { return rank_by_cost(everyone()); }

Tournament::Entrants Tournament::likeliest_first(Entrants entrants) const {
  std::erase_if(entrants, [](const Entrant* one) { return one->has_run() && !one->is_valid(); });
  std::ranges::stable_sort(entrants, {}, [this](const Entrant* one) { return likely_cost(*one); });
  return entrants;
}

Entrant* Tournament::leader_of(const std::string& engine, const Entrants& ranked) const {
  const auto last = last_bests_.find(engine);
  return preferred_among(on_engine(engine, ranked), last == last_bests_.end() ? std::string() : last->second.label);
}

/// By its schedule's bound, and by the smaller sizes.
double Tournament::least_cost(const Entrant& entrant) const {
  const auto trend = now_.trends.find(entrant.engine());
  const double earlier_us =
      trend == now_.trends.end() ? 0 : history_.least_us(entrant.label(), now_.size, trend->second);
  return std::max(entrant.bound_us() * now_.bound_scale, earlier_us);
}

double Tournament::likely_cost(const Entrant& entrant) const {
  return entrant.has_run() ? entrant.cost() : least_cost(entrant);
}

bool Tournament::may_beat(const Entrant& entrant, const Entrant& rival) const {
  // Whatever its time, it beats a rival with a stand-in that it may not need itself.
  const std::string& stand_in = rival.score().info.stand_in;
  if (!stand_in.empty() && stand_in != entrant.planned().stand_in) return true;
  const double to_beat = rival.cost() / (1 + kTieMargin);
  if (history_.has_failed(entrant.label()) || entrant.bound_us() * now_.bound_scale >= to_beat) return false;
  // One unlucky trial must not rule a choice out for good.
  constexpr double kFarBehind = 2;
  return least_cost(entrant) < to_beat * (history_.is_stale(entrant.label(), now_.size) ? kFarBehind : 1);
}

/// Gives a trial to each that may be the best of its engine.
void Tournament::try_promising(Entrants entrants) {
  for (Entrant* entrant : likeliest_first(std::move(entrants))) {
    if (entrant->has_run()) continue;
    const Entrants ranked = ranking();
    const Entrant* leader = leader_of(entrant->engine(), ranked);
    if (leader != nullptr ? may_beat(*entrant, *leader) : ranked.empty() || !history_.has_failed(entrant->label()))
      run_trial(*entrant);
  }
}

void Tournament::run_trial(Entrant& entrant) {
  const Entrant* leader = leader_of(entrant.engine(), ranking());
  entrant.run_trial(std::max(least_cost(entrant), leader != nullptr ? leader->score().time_us : 0));
  keep_failures(entrant);
  if (entrant.is_valid() && entrant.bound_us() > 0)
    now_.bound_scale = std::min(now_.bound_scale, entrant.score().time_us / entrant.bound_us());
}

void Tournament::keep_failures(const Entrant& entrant) {
  for (const CaseResult& result : entrant.results()) {
    const Status status = result.info.status;
    if (!result.validated && status != Status::unsupported) failures_->push_back(result);
    if (status == Status::invalid || status == Status::timeout) history_.add_failure(entrant.label());
  }
}

/// Changes the engine's leader in one respect after another, for as long as that gains.
void Tournament::improve(const TuningSpace& space, const std::string& engine) {
  // The executor that suits one algorithm may be refused with another, so each executor's best tries them.
  std::set<std::string> executors;
  std::vector<Amendment> algorithms;
  for (const Entrant* entrant : likeliest_first(on_engine(engine, everyone()))) {
    if (executors.insert(entrant->planned().executor).second)
      std::ranges::move(space.algorithms(entrant->choice()), std::back_inserter(algorithms));
  }
  try_promising(enter(space, algorithms));

  constexpr int kMostSteps = 6;
  const Topology& topology = machine_->topology();
  Entrant* leader = leader_of(engine, ranking());
  for (int step = 0; step < kMostSteps && leader != nullptr; ++step) {
    std::vector<Amendment> choices = space.neighbours(leader->choice(), leader->first_case(), topology);
    // An executor that loses with one queue may win with several.
    for (const Entrant* other : enter(space, space.other_executors(leader->choice(), topology))) {
      choices.push_back(other->choice());
      std::ranges::move(space.splits(other->choice(), other->first_case()), std::back_inserter(choices));
    }
    try_promising(enter(space, choices));
    // One that is close behind may win by a key that does nothing for the leader.
    const std::size_t most_rivals = topology.simulated && !leader->is_large() ? 4 : 1;  // where trials are cheap
    for (const Entrant* close : close_rivals(*leader, on_engine(engine, ranking()), most_rivals))
      try_promising(enter(space, space.neighbours(close->choice(), close->first_case(), topology)));
    Entrant* next = leader_of(engine, ranking());
    // The best of many trials is partly lucky, so a narrow gain must be shown again.
    if (next != nullptr && next != leader && next->cost() * (1 + kRoundMargin) > leader->cost()) {
      run_trial(*leader);
      run_trial(*next);
      if (leader->is_valid() && next->is_valid() && next->cost() * (1 + kTieMargin) > leader->cost()) break;
      next = leader_of(engine, ranking());
    }
    if (std::exchange(leader, next) == next) break;
  }
}

/// A choice that cannot win may still be second, and the winner's lead would be overstated without it.
void Tournament::seek_runner_up() {
  for (Entrant* entrant : likeliest_first(everyone())) {
    if (entrant->has_run() || history_.has_failed(entrant->label())) continue;
    const Entrants ranked = ranking();
    const Entrant* winner = preferred_among(ranked, last_winner_);
    if (winner == nullptr || is_same_family(*entrant, *winner)) continue;
    const Entrant* second = runner_up_to(*winner, ranked);
    if (second == nullptr || least_cost(*entrant) * (1 + kTieMargin) < second->cost()) run_trial(*entrant);
  }
}

/// Those whose figures the report shows, the cheapest, and the last winner and the simplest if they are close.
Tournament::Entrants Tournament::finalists(Entrant* given) {
  const Entrants ranked = ranking();
  Entrants chosen;
  const auto add = [&chosen](Entrant* entrant) {
    if (entrant != nullptr && std::ranges::count(chosen, entrant) == 0) chosen.push_back(entrant);
  };
  Entrant* favourite = preferred_among(ranked, last_winner_);
  if (favourite == nullptr) return chosen;
  add(favourite);
  add(ranked.front());
  add(preferred_among(ranked, last_winner_, kRoundMargin));
  add(preferred_among(ranked, "", kRoundMargin));
  add(runner_up_to(*favourite, ranked));
  for (const std::string& engine : engines_among(ranked)) add(leader_of(engine, ranked));
  if (given != nullptr && (given->is_valid() || (!given->has_run() && !history_.has_failed(given->label()))))
    add(given);
  return chosen;
}

/// Each finalist has one of the description's rounds, and more while it may win or its figure may be that of a
/// disturbed round. Gives them cheapest first.
Tournament::Entrants Tournament::run_final(Entrant* given) {
  Entrants final = finalists(given);
  std::map<const Entrant*, double> expected;               // before the final
  for (bool backwards = false;; backwards = !backwards) {  // so that drift does not favour one
    const Entrants ranked = rank_by_cost(final);
    Entrants due = final;
    std::erase_if(due, [&](const Entrant* one) {
      if (one->rounds() == 0 || one->is_finished()) return one->is_finished();
      const double margin = std::max(tie_margin_of(*ranked.front()), kRoundMargin / static_cast<double>(one->rounds()));
      const double doubt = one->rounds() == 1 ? one->cost() - expected.at(one) : one->cost() * one->spread();
      return one->cost() > ranked.front()->cost() * (1 + margin) && doubt <= one->cost() * kRoundMargin;
    });
    if (due.empty()) return ranked;
    if (backwards) std::ranges::reverse(due);
    for (Entrant* entrant : due) {
      expected.try_emplace(entrant, likely_cost(*entrant));
      entrant->add_round();
      keep_failures(*entrant);
    }
    if (std::ranges::all_of(final, &Entrant::is_valid)) continue;
    try_promising(everyone());  // some were skipped only because they could not beat the one that is now out
    final = finalists(given);
  }
}

TunedSize Tournament::conclude(const Entrants& final, const Entrant* given) {
  // At the first size, the way to beat is the description's own.
  const Entrant* winner =
      preferred_among(final, last_winner_.empty() && given != nullptr ? given->label() : last_winner_);
  const bool has_given = std::ranges::count(final, given) != 0;
  // Times that lack a cost show no choice to be better than the description's own.
  const bool is_ranked = winner->planned().is_modelled() && (!has_given || given->planned().is_modelled());
  if (!is_ranked && has_given) winner = given;
  TunedSize tuned;
  tuned.size = now_.size;
  tuned.winner = winner->score();
  if (const Entrant* second = is_ranked ? runner_up_to(*winner, final) : nullptr) tuned.runner_up = second->score();
  if (has_given) tuned.given = given->score();
  for (const std::string& engine : engines_among(final))
    tuned.engine_bests.emplace(engine, (engine == winner->engine() ? winner : leader_of(engine, final))->score());
  for (const Entrant* entrant : ranking()) tuned.field.push_back(entrant->score());
  for (const Entrant& entrant : now_.entrants) {
    Effort& effort = tuned.efforts[entrant.engine()];
    effort += entrant.effort();
    ++(entrant.has_run() ? effort.timed : effort.skipped);
  }
  return tuned;
}

void Tournament::remember(const std::optional<TunedSize>& tuned) {
  if (!tuned) return;
  for (const auto& [label, entrant] : now_.by_label) {
    if (entrant != nullptr && entrant->is_valid()) history_.add(label, now_.size, entrant->cost());
  }
  last_winner_ = tuned->winner.label;
  last_bests_ = tuned->engine_bests;
}

}  // namespace xferlab::measure
