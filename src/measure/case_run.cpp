#include "measure/case_run.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/statistics.hpp"
#include "executor/cluster/wire.hpp"
#include "executor/share.hpp"
#include "measure/node_reports.hpp"
#include "measure/rounds/phases.hpp"
#include "measure/rounds/round.hpp"

namespace xferlab::measure {
namespace {

/// To the nanosecond, which is all that the clock has.
double rounded_us(double us) { return std::round(us * 1e3) / 1e3; }

/// Subtracting the cost of a timestamp can take a short phase below zero, which only means that it is too short to see.
Phases median_phases(const std::vector<Phases>& runs) {
  Phases result;
  for (const auto member : kPhaseMembers) {
    std::vector<double> values;
    values.reserve(runs.size());
    for (const auto& run : runs) values.push_back(run.*member);
    result.*member = std::max(0.0, rounded_us(analysis::median(values)));
  }
  return result;
}

void note_assumed_costs(const std::vector<Cost>& costs, CaseResult& result) {
  for (const auto& [name, cost] : kCostNames) {
    if (std::ranges::count(costs, cost) != 0) result.assumed_costs.emplace(name);
  }
  if (!costs.empty()) result.info.notes.push_back(assumed_costs_note(result));
}

}  // namespace

Note assumed_costs_note(const CaseResult& result) {
  std::vector<std::string_view> names;
  for (const auto& [name, cost] : kCostNames) {
    if (result.assumed_costs.contains(name)) names.emplace_back(name);
  }
  return fmt::format("the time rests on figures that are assumed, not fitted: {}", fmt::join(names, ", "));
}

CaseRun::CaseRun(machine::Machine& machine, const planner::PlannedCase& planned, const StopFlag& stop,
                 std::optional<Pass> pass)
    : machine_(&machine), planned_(&planned), stop_(&stop), pass_(pass) {
  result_.info = planned.info;
  if (executor::Team* team = machine.team(); team != nullptr && ok() && !planned.program().share)
    share_ = executor::share_of(planned.program(), team->node());
}

void CaseRun::add_round(bool traced) {
  executor::Team* team = machine_->team();
  if (!ok() || executor::job_has_failed(*machine_)) return;
  try {
    try {
      measure(traced);
    } catch (const executor::Declined&) {
      throw;
    } catch (const std::exception& error) {
      if (team == nullptr) throw;
      fail_with_job(team->give_up(error));
    }
  } catch (const Interrupted&) {
    return;
  } catch (const WrongData& error) {
    fail(Status::invalid, error);
  } catch (const Timeout& error) {
    fail(Status::timeout, error);
  } catch (const Unsupported& error) {
    fail(Status::unsupported, error);
  } catch (const std::exception& error) {
    fail(Status::error, error);
  }
}

CaseRun::WholeRound CaseRun::run_whole_round(std::uint64_t salt, bool traced) {
  const Micros start = machine_->clock().now();
  const bool explains = rounds() == 0 && !is_trial_;
  const RoundExtras extras{traced, explains, explains, keeps_expected_data_ ? &expected_data_ : nullptr};
  WholeRound whole{run_round(*machine_, program(), planned_->settings, salt, *stop_, extras), {}, {}};
  if (const auto& with_stamps = std::get<Runnable>(planned_->outcome).stamped) {
    PhaseOutcome stamped = measure_phases(*machine_, planned_->program(), *with_stamps, planned_->settings,
                                          whole.outcome.runs, ~salt, *stop_);
    whole.phases = std::move(stamped.runs);
    whole.outcome.mechanism += fmt::format("; timestamps at {:.1f} MHz", stamped.ticks_per_us);
  }
  whole.time = machine_->clock().now() - start;
  if (whole.outcome.repeats) {
    repeating_ = whole;
    expected_data_.reset();
  }
  return whole;
}

CaseRun::WholeRound CaseRun::repeat_round(const WholeRound& round) {
  if (*stop_) throw Interrupted();
  machine_->clock().pause(round.time);
  return round;
}

void CaseRun::measure(bool traced) {
  if (machine_->stuck()) throw RunError("not run: a queue of an earlier case could not be stopped");
  // Salts differ between processes too, so that what an earlier one left in GPU memory cannot pass a check.
  std::uint64_t salt = machine_->topology().simulated ? rounds() : std::random_device{}();
  executor::Team* team = machine_->team();
  const Micros time_limit =
      team != nullptr ? executor::set_up_timeout(program(), planned_->settings.timeout) : Micros(0);
  if (team != nullptr) salt = executor::from_wire<std::uint64_t>(team->broadcast(executor::to_wire(salt), time_limit));
  const auto start = std::chrono::steady_clock::now();
  WholeRound whole = repeating_ && !traced ? repeat_round(*repeating_) : run_whole_round(salt, traced);
  RoundOutcome& outcome = whole.outcome;
  phases_.insert(phases_.end(), whole.phases.begin(), whole.phases.end());
  Round round{{}, pass_.value_or(Pass{}).process};
  for (const auto& run : outcome.runs) {
    round.samples_us.push_back(std::max(1e-3, rounded_us(run.total.count())));
    submit_us_.push_back(run.submit.count());
  }
  for (const auto& run : analysis::undisturbed(outcome.runs)) {
    if (!run.queues.empty()) add_transfer_times(run.queues);
  }
  Micros spent = std::chrono::steady_clock::now() - start;
  if (team != nullptr) {
    result_.transfers = pool_round(*team, outcome, transfer_times(), time_limit);
    // Every node must come to the same end of the budget.
    spent = Micros(executor::from_wire<double>(team->broadcast(executor::to_wire(spent.count()), time_limit)));
    observations_.add_slowest_nodes(outcome);
  }
  result_.rounds.push_back(std::move(round));
  result_.mechanism = outcome.mechanism;
  result_.pages = outcome.pages.text;
  result_.caveats = outcome.engine_report.caveats;
  if (outcome.pages.unconfirmed) result_.caveats.insert(Caveat::unconfirmed_pages);
  if (rounds() == 1) note_assumed_costs(outcome.assumed_costs, result_);
  if (outcome.pages.strayed) result_.info.stand_in = "host pages on another NUMA node than it names";
  observations_.add(outcome);
  spent_ += spent;
  if (traced) result_.trace = std::move(outcome.trace);
}

void CaseRun::add_transfer_times(const std::vector<Micros>& queue_times) {
  const Program& program = this->program();
  std::vector<double> latest(program.transfers().size());
  for (QueueId id = 0; id < program.queues.size(); ++id) {
    for (const auto& command : program.queues[id].commands) {
      for (const TransferId transfer : command.transfers)
        latest[transfer] = std::max(latest[transfer], queue_times[id].count());
    }
  }
  transfer_sums_us_.resize(latest.size());
  ++summed_runs_;
  for (TransferId id = 0; id < latest.size(); ++id) transfer_sums_us_[id] += latest[id];
  if (!planned_->keeps_transfer_samples) return;
  transfer_samples_us_.resize(latest.size());
  for (TransferId id = 0; id < latest.size(); ++id)
    transfer_samples_us_[id].push_back(std::max(1e-3, rounded_us(latest[id])));
}

bool CaseRun::precise() const {
  const auto& precision = planned_->settings.precision;
  return !precision || pass_ || analysis::is_precise(result_.rounds, *precision);
}

bool CaseRun::finished() const {
  return !ok() || (rounds() >= planned_->settings.rounds && (precise() || spent_ >= planned_->settings.budget));
}

void CaseRun::fail(Status status, const std::exception& error) {
  result_.info.status = status;
  result_.info.reason = error.what();
  result_.rounds.clear();
}

void CaseRun::fail_with_job(const executor::JobFailure& failure) {
  const executor::Cause cause = failure.cause();
  if (cause == executor::Cause::interrupted) return;
  const Status other =
      cause == executor::Cause::timeout || cause == executor::Cause::waiting ? Status::timeout : Status::error;
  fail(cause == executor::Cause::wrong_data ? Status::invalid : other, failure);
}

std::vector<TransferTime> CaseRun::transfer_times() const {
  const Program& own = program();
  std::vector<TransferTime> times;
  for (TransferId id = 0; id < transfer_sums_us_.size(); ++id) {
    const Transfer& transfer = own.transfers()[id];
    const Carrier& carrier = own.carrier(id);
    if (!own.is_here(carrier.by) || transfer.compute() != nullptr) continue;
    times.push_back({named_places(own, transfer.from), named_places(own, transfer.to), carrier.by,
                     name_of(carrier.engine), carrier.workers.value_or(0), transfer.bytes, moved_bytes(transfer),
                     std::max(1e-3, rounded_us(transfer_sums_us_[id] / static_cast<double>(summed_runs_)))});
    if (!transfer_samples_us_.empty()) times.back().samples_us = transfer_samples_us_[id];
  }
  return times;
}

CaseResult CaseRun::result() const {
  CaseResult result = result_;
  result.validated = !result.rounds.empty();
  if (result.validated) observations_.write(result);
  if (result.validated && !precise()) result.info.notes.emplace_back(kImprecise);
  if (result.validated) result.submit_us = rounded_us(analysis::median(submit_us_));
  if (result.validated && !phases_.empty()) result.phases = median_phases(phases_);
  if (machine_->team() == nullptr) result.transfers = transfer_times();
  if (!result.validated) result.transfers.clear();
  return result;
}

}  // namespace xferlab::measure
