#include "measure/entrant.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/statistics.hpp"
#include "executor/cluster/team.hpp"
#include "executor/cluster/wire.hpp"
#include "machine/fabric/traffic.hpp"
#include "measure/tuning_space.hpp"

namespace xferlab::measure {
namespace {

/// A transfer's own engine or executor wins over a choice, whose label would then claim what did not run.
void note_own_choices(Score& score) {
  CaseInfo& info = score.info;
  const Settings& asked = score.choice.values;
  if ((!asked.engine || asked.engine == info.traits.engine) &&
      (asked.executor.kind == ExecutorKind::automatic || asked.executor.kind == info.executor_kind))
    return;
  info.notes.emplace_back(
      fmt::format("this ran with executor {} on engine {}; transfers keep their own", info.executor, info.engine));
}

/// Nothing unless every result has the figure.
template <class Figure>
std::optional<double> geometric_mean_of(const std::vector<CaseResult>& results, const Figure& figure_of) {
  double mean = 1;
  for (const CaseResult& result : results) {
    const std::optional<double> figure = figure_of(result);
    if (!figure) return std::nullopt;
    mean *= std::pow(*figure, 1 / static_cast<double>(results.size()));
  }
  return mean;
}

}  // namespace

Entrant::Entrant(Amendment choice, Cases cases, std::function<Cases()> replan, machine::Machine& machine,
                 const StopFlag& stop)
    : machine_(&machine),
      stop_(&stop),
      cases_(std::move(cases)),
      replan_(std::move(replan)),
      planned_(cases_.front().info),
      queues_(cases_.front().program().queues.size()) {
  constexpr std::size_t kManyTransfers = 5000;
  std::size_t transfers = 0;
  score_.label = choice_label(choice);
  score_.choice = std::move(choice);
  score_.cases = cases_.size();
  const machine::Fabric fabric(machine.topology());
  for (const planner::PlannedCase& planned : cases_) {
    const machine::Traffic traffic = machine::traffic_of(planned.program(), fabric);
    const double own_us = traffic.is_rated ? traffic.loads.front().busy_us.value_or(0) : 0;
    bound_us_ *= std::pow(own_us, 1 / static_cast<double>(cases_.size()));
    transfers += planned.program().transfers().size();
  }
  is_large_ = transfers > kManyTransfers;
  if (is_large_) cases_.clear();
}

void Entrant::run_trial(double expected_us) {
  // Long enough for the runs that a check disturbs to be few, or else to be disturbed by little.
  constexpr double kTrialUs = 10'000;
  const double most_runs = machine_->topology().simulated ? 5 : 20;  // however short, a simulated run is slow to make
  const auto runs = static_cast<std::size_t>(std::clamp(kTrialUs / std::max(1.0, expected_us), 1.0, most_runs));
  Cases brief = cases_.empty() ? replan_() : cases_;
  std::vector<CaseRun> trials;
  trials.reserve(brief.size());
  for (planner::PlannedCase& planned : brief) {
    Settings& settings = planned.settings;
    settings.iterations = std::min(settings.iterations, runs);
    settings.warmup = std::min(settings.warmup, divide_up(runs, 4));
    settings.rounds = 1;
    std::get<Runnable>(planned.outcome).stamped.reset();
    trials.emplace_back(*machine_, planned, *stop_).make_trial();
  }
  run_each(trials);
}

void Entrant::add_round() {
  if (cases_.empty()) cases_ = replan_();
  for (std::size_t i = runs_.size(); i < cases_.size(); ++i) runs_.emplace_back(*machine_, cases_[i], *stop_);
  run_each(runs_);
  ++rounds_;
}

void Entrant::run_each(std::vector<CaseRun>& runs) {
  const Micros start = machine_->clock().now();
  results_.clear();
  for (CaseRun& run : runs) {
    const bool is_due = !run.finished();
    if (is_due) run.add_round();
    if (*stop_) throw Interrupted();
    const CaseResult& result = results_.emplace_back(run.result());
    if (!is_due || !result.validated) continue;
    const std::size_t count = run.planned().settings.warmup + run.planned().settings.iterations;
    ++effort_.rounds;
    effort_.runs += count;
    effort_.running += Micros(analysis::median(result.rounds.back().samples_us)) * static_cast<double>(count);
  }
  if (executor::Team* team = machine_->team()) team->check();
  effort_.spent += machine_->clock().now() - start;
  if (is_valid()) update_score(runs);
}

void Entrant::update_score(const std::vector<CaseRun>& runs) {
  const auto mean_of = [this](auto Summary::* member) {
    return geometric_mean_of(results_, [member](const CaseResult& result) -> std::optional<double> {
      return analysis::summarise(result).value_or(Summary{}).*member;
    });
  };
  score_.info = results_.front().info;
  std::erase(score_.info.notes, assumed_costs_note(results_.front()));  // the report names those of all sizes at once
  score_.time_us = mean_of(&Summary::time_us).value_or(0);
  score_.gb_per_s = mean_of(&Summary::gb_per_s).value_or(0);
  score_.busbw_gb_per_s = mean_of(&Summary::busbw_gb_per_s);
  for (const CaseResult& result : results_)
    score_.assumed_costs.insert(result.assumed_costs.begin(), result.assumed_costs.end());
  note_own_choices(score_);
  if (score_.cases > 1)
    score_.info.notes.emplace_back(fmt::format("figures are geometric means over {} cases", score_.cases));

  const auto has_load = [](const CaseRun& one) { return one.planned().settings.load != LoadKind::none; };
  if (std::ranges::none_of(runs, has_load)) return;
  score_.load_slowdown = geometric_mean_of(results_, [](const CaseResult& result) -> std::optional<double> {
    return std::max(1.0, as_number(field_value(result.observations, "load_slowdown")).value_or(1));
  });
  if (executor::Team* team = machine_->team()) {
    // Each node has watched its own load, and all must come to the same choices.
    const auto all = team->all_gather(executor::to_wire(score_.load_slowdown), runs.front().planned().settings.timeout);
    for (const std::string& text : all)
      score_.load_slowdown = std::max(score_.load_slowdown.value_or(1), executor::from_wire<double>(text));
  }
}

double Entrant::spread() const {
  std::optional<double> least;
  for (const CaseResult& result : results_) {
    const auto [fastest, slowest] = std::ranges::minmax(analysis::log_medians(result.rounds));
    least = std::min(least.value_or(slowest - fastest), slowest - fastest);
  }
  return std::expm1(least.value_or(0));
}

bool Entrant::is_valid() const { return has_run() && std::ranges::all_of(results_, &CaseResult::validated); }

bool Entrant::is_finished() const { return rounds_ > 0 && std::ranges::all_of(runs_, &CaseRun::finished); }

}  // namespace xferlab::measure
