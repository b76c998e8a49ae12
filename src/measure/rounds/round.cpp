#include "measure/rounds/round.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "executor/cluster/team.hpp"
#include "measure/rounds/test_session.hpp"
#include "measure/rounds/validation.hpp"

namespace xferlab::measure {
namespace {

/// An energy counter moves about ten times a second, so a shorter stretch says little.
constexpr Micros kShortestEnergyStretch = std::chrono::seconds(1);

class RoundRun {
 public:
  RoundRun(machine::Machine& machine, const Program& program, const Settings& settings, std::uint64_t salt,
           const StopFlag& stop)
      : machine_(&machine),
        program_(&program),
        settings_(&settings),
        salt_(scramble(salt)),
        gpus_(working_devices(program)),
        session_(machine, program, settings.timeout, stop),
        model_(session_.model()) {
    std::erase_if(gpus_, [](Device device) { return device.is_host(); });
    if (gpus_.empty()) return;
    sensors_ = &machine.sensors();
    attendance_ = machine.stay_near(*gpus_.begin());
  }

  RoundOutcome run(RoundExtras extras) {
    try {
      return measure(extras);
    } catch (const executor::Declined&) {
      throw;
    } catch (const std::exception& error) {
      // Before the session drains, which takes long if the other end is gone.
      if (program_->share) machine_->team()->give_up(error);
      throw;
    }
  }

 private:
  RoundOutcome measure(RoundExtras extras) {
    if (extras.expected_data != nullptr) expected_data_ = std::exchange(*extras.expected_data, std::nullopt);
    if (settings_->cache == CacheState::cold) session_.on_every_node([this] { session_.evict(); });
    if (settings_->warmup > 0 && model_ == nullptr) {
      const ExpectedData& data = renew_expected_data();
      session_.idle_memory().fault_in(data.before);
    }
    time_runs(nullptr);
    const Micros typical = std::ranges::min(outcome_.runs, {}, &executor::RunTimes::whole).whole;
    if (settings_->load != LoadKind::none) {
      run_beside_load(extras);
    } else if (extras.find_assumed_costs) {
      find_assumed_costs();
    }
    if (extras.trace) {
      session_.run();  // the check has just put the engines to sleep and churned the caches
      outcome_.trace = session_.trace_run();
    }
    outcome_.pages = session_.idle_memory().pages();
    outcome_.engine_report = session_.engine_report();
    outcome_.mechanism = session_.mechanism();
    if (extras.find_movers) outcome_.movers = session_.movers(typical);
    outcome_.repeats = model_ != nullptr && model_->rounds_repeat() && !extras.trace;
    session_.close();
    if (extras.expected_data != nullptr) *extras.expected_data = std::move(expected_data_);
    return std::move(outcome_);
  }

  void run_beside_load(RoundExtras extras) {
    outcome_.runs_alone = std::exchange(outcome_.runs, {});
    Loads loads(*machine_, *program_, *settings_);
    try {
      time_runs(&loads);
      if (extras.find_assumed_costs) find_assumed_costs();
      outcome_.load = loads.measure_beside(session_);
    } catch (const std::exception&) {
      session_.release_waits();  // stopping a load waits for its GPU, which may be waiting at a gate
      throw;
    }
  }

  void find_assumed_costs() {
    if (model_ == nullptr) return;
    // Half as bad again, unless the run might then time out.
    const double factor = std::clamp((1 + settings_->timeout / last_run_) / 2, 1.001, 1.5);
    outcome_.assumed_costs = model_->assumed_costs(outcome_.runs.back().total, factor,
                                                   [this] { return session_.run(settings_->per_transfer).total; });
  }

  void time_run(Loads* loads, bool will_be_checked) {
    if (model_ != nullptr) model_->prepare_run(will_be_checked);
    if (settings_->cache == CacheState::cold) session_.evict();
    const std::uint64_t gaps = loads != nullptr ? loads->gaps() : 0;
    const Micros start = machine_->clock().now();
    outcome_.runs.push_back(session_.run(settings_->per_transfer));
    last_run_ = machine_->clock().now() - start;
    if (loads != nullptr && loads->gaps() == gaps) ++outcome_.covered_runs;
  }

  /// For data that no run has had yet.
  const ExpectedData& renew_expected_data() {
    if (!expected_data_) return expected_data_.emplace(expect(*program_, ++salt_, model_));
    resalt(*expected_data_, *program_, ++salt_, model_);
    return *expected_data_;
  }

  /// Gives what the run must have done.
  const ExpectedData& time_prepared_run(Loads* loads) {
    const ExpectedData& data = renew_expected_data();
    prepare_check(*program_, data, session_.idle_memory());
    time_run(loads, true);
    return data;
  }

  void check_last_run(const ExpectedData& data) {
    if (outcome_.runs.size() == settings_->iterations) {
      outcome_.readings.clear();
      for (const Device gpu : gpus_) outcome_.readings.push_back(sensors_->read(gpu));
    }
    try {
      check_run(*program_, data, session_.idle_memory());
    } catch (const WrongData& error) {
      throw WrongData(
          fmt::format("{}, in timed run {} of {}", error.what(), outcome_.runs.size(), settings_->iterations));
    }
  }

  std::optional<double> joules() {
    std::optional<double> total;
    std::set<std::string> boards;  // the instances or partitions of one GPU all read its one counter
    for (const Device gpu : gpus_) {
      const std::string& address = machine_->topology().gpu_info(gpu).pci_address;
      if (!address.empty() && !boards.insert(address.substr(0, address.find('.'))).second) continue;
      const auto own = sensors_->joules(gpu);
      if (!own) return std::nullopt;
      total = total.value_or(0) + *own;
    }
    return total;
  }

  void time_unchecked_runs(std::size_t count, Loads* loads) {
    executor::Clock& clock = machine_->clock();
    // Emptying the caches takes energy too.
    const bool may_last = !program_->share && settings_->cache == CacheState::hot &&
                          outcome_.runs.front().whole * static_cast<double>(count) > kShortestEnergyStretch / 4;
    const auto before = may_last ? joules() : std::nullopt;
    const Micros start = clock.now();
    for (std::size_t run = 0; run < count; ++run) time_run(loads, false);
    const Micros time = clock.now() - start;
    const auto after = before && time >= kShortestEnergyStretch ? joules() : std::nullopt;
    if (before && after) outcome_.energy = EnergyUse{*after - *before, time, count};
  }

  [[nodiscard]] bool runs_repeat() const { return model_ != nullptr && model_->runs_repeat(); }

  /// Lets the one timed run stand for all, and moves the clock on by the runs that this saves.
  void repeat_last_run(std::size_t skipped_warmup) {
    outcome_.runs.resize(settings_->iterations, executor::RunTimes(outcome_.runs.back()));
    outcome_.covered_runs *= settings_->iterations;
    machine_->clock().pause(last_run_ * static_cast<double>(skipped_warmup + settings_->iterations - 1));
  }

  void time_runs(Loads* loads) {
    std::size_t warmup = settings_->warmup;
    if (runs_repeat() && warmup > 0) {
      // Only a run shows whether the case meets any noise or fault. If it does, that run was the first of the warm-up.
      const ExpectedData& data = time_prepared_run(loads);
      if (runs_repeat()) {
        check_last_run(data);
        repeat_last_run(warmup);
        return;
      }
      outcome_.runs.clear();
      outcome_.covered_runs = 0;
      --warmup;
    }
    if (model_ != nullptr) model_->prepare_run(false);
    for (std::size_t run = 0; run < warmup; ++run) session_.run();
    outcome_.energy.reset();
    outcome_.runs.reserve(settings_->iterations);
    check_last_run(time_prepared_run(loads));
    if (runs_repeat()) repeat_last_run(0);
    if (outcome_.runs.size() == settings_->iterations) return;
    time_unchecked_runs(settings_->iterations - 2, loads);
    check_last_run(time_prepared_run(loads));
  }

  machine::Machine* machine_;
  const Program* program_;
  const Settings* settings_;
  std::uint64_t salt_;
  std::optional<ExpectedData> expected_data_;
  std::set<Device> gpus_;
  machine::Sensors* sensors_ = nullptr;
  executor::ScopedHandle attendance_;
  TestSession session_;
  machine::sim::ModelledRound* model_;
  Micros last_run_{};  // on the machine's clock, with all that comes before and after the timed span
  RoundOutcome outcome_;
};

}  // namespace

RoundOutcome run_round(machine::Machine& machine, const Program& program, const Settings& settings, std::uint64_t salt,
                       const StopFlag& stop, RoundExtras extras) {
  return RoundRun(machine, program, settings, salt, stop).run(extras);
}

}  // namespace xferlab::measure
