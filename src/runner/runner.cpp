#include "runner/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "analysis/statistics.hpp"
#include "scheduler/phases.hpp"
#include "scheduler/round.hpp"

namespace xferlab {
namespace {

/// To the nanosecond, which is all that the clock has.
double recorded_us(Micros time) { return std::max(1.0, std::round(time.count() * 1e3)) / 1e3; }

/// Subtracting the cost of a timestamp can take a short phase below zero, which only means that it is too short to see.
Phases median_phases(const std::vector<Phases>& runs) {
  Phases result;
  for (const auto& [name, member] : kPhaseColumns) {
    std::vector<double> values;
    values.reserve(runs.size());
    for (const auto& run : runs) values.push_back(run.*member);
    result.*member = std::max(0.0, std::round(median(values) * 1e3) / 1e3);
  }
  return result;
}

}  // namespace

struct Runner::Tally {
  CaseResult result;
  std::vector<double> submit_us;
  std::vector<Phases> phases;
  std::size_t rounds_done = 0;

  void fail(Status status, std::string reason) {
    result.info.status = status;
    result.info.reason = std::move(reason);
    result.rounds.clear();
  }
};

// The salts differ between processes too, so that what an earlier one left in GPU memory cannot pass a check.
Runner::Runner(Machine& machine, const StopFlag& stop, Observer observer)
    : machine_(&machine),
      stop_(&stop),
      observer_(std::move(observer)),
      next_salt_(machine.topology().simulated ? 1 : std::random_device{}()) {}

std::vector<CaseResult> Runner::run(std::span<const PlannedCase> cases) {
  progress_ = {};
  for (const auto& planned : cases) progress_.rounds_in_all += planned.settings.rounds;
  std::vector<CaseResult> results;
  while (!cases.empty() && !*stop_) {
    const std::string& baseline = cases.front().info.baseline;
    std::size_t count = 1;
    while (count < cases.size() && !baseline.empty() && cases[count].info.baseline == baseline) ++count;
    run_rivals(cases.first(count), results);
    cases = cases.subspan(count);
  }
  return results;
}

void Runner::run_rivals(std::span<const PlannedCase> rivals, std::vector<CaseResult>& results) {
  std::vector<Tally> tallies(rivals.size());
  std::size_t rounds = 0;
  for (std::size_t i = 0; i < rivals.size(); ++i) {
    tallies[i].result.info = rivals[i].info;
    rounds = std::max(rounds, rivals[i].settings.rounds);
  }
  for (std::size_t round = 0; round < rounds && !*stop_; ++round) {
    for (std::size_t turn = 0; turn < rivals.size() && !*stop_; ++turn) {
      const std::size_t i = round % 2 == 0 ? turn : rivals.size() - 1 - turn;
      if (round < rivals[i].settings.rounds) add_round(rivals[i], tallies[i]);
    }
  }
  for (std::size_t i = 0; i < rivals.size(); ++i) {
    CaseResult& result = tallies[i].result;
    if (result.info.status == Status::ok) {
      if (tallies[i].rounds_done < rivals[i].settings.rounds) continue;
      result.validated = true;
      result.submit_us = recorded_us(Micros(median(tallies[i].submit_us)));
      if (!tallies[i].phases.empty()) result.phases = median_phases(tallies[i].phases);
    }
    results.push_back(std::move(result));
  }
}

void Runner::add_round(const PlannedCase& planned, Tally& tally) {
  progress_.case_id = planned.info.id;
  if (observer_) observer_(progress_);
  ++progress_.rounds_done;
  if (tally.result.info.status != Status::ok) return;
  try {
    if (machine_->stuck()) throw RunError("not run: a queue of an earlier case could not be stopped");
    const RoundOutcome outcome = run_round(*machine_, planned.plan, planned.settings, next_salt_++, *stop_);
    Round& round = tally.result.rounds.emplace_back();
    for (const auto& run : outcome.runs) {
      round.samples_us.push_back(recorded_us(run.total));
      tally.submit_us.push_back(run.submit.count());
    }
    tally.result.mechanism = outcome.mechanism;
    tally.result.pages = outcome.pages;
    if (planned.stamped_plan) {
      PhaseOutcome stamped = measure_phases(*machine_, planned.plan, *planned.stamped_plan, planned.settings,
                                            outcome.runs, next_salt_++, *stop_);
      tally.phases.insert(tally.phases.end(), stamped.runs.begin(), stamped.runs.end());
      tally.result.mechanism += fmt::format("; timestamps at {:.1f} MHz", stamped.ticks_per_us);
    }
    ++tally.rounds_done;
  } catch (const Interrupted&) {
    return;
  } catch (const WrongData& error) {
    tally.fail(Status::invalid, error.what());
  } catch (const Timeout& error) {
    tally.fail(Status::timeout, error.what());
  } catch (const Unsupported& error) {
    tally.fail(Status::unsupported, error.what());
  } catch (const std::exception& error) {
    tally.fail(Status::error, error.what());
  }
}

MachineRecord record_machine(const Topology& topology) {
  MachineRecord record{topology.name, topology.simulated, {}, {}, topology.environment};
  for (const auto& info : topology.gpus) {
    record.gpus.push_back({{"name", to_string(gpu(record.gpus.size()))},
                           {"model", info.model},
                           {"arch", info.arch},
                           {"pci_address", info.pci_address}});
  }
  for (const auto& info : topology.hosts)
    record.hosts.push_back({{"name", to_string(host(record.hosts.size()))}, {"cores", info.cores}});
  return record;
}

}  // namespace xferlab
