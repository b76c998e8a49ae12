#include "measure/rounds/loads.hpp"

#include <algorithm>

namespace xferlab::measure {
namespace {

/// Long against a load's unit of work, and against a time slice of the system.
constexpr Micros kStretch = std::chrono::milliseconds(40);
/// A simulated load has neither, and each run in its stretch takes real time.
constexpr Micros kSimulatedStretch(200);

}  // namespace

Loads::Loads(machine::Machine& machine, const Program& program, const Settings& settings)
    : clock_(&machine.clock()), stretch_(machine.topology().simulated ? kSimulatedStretch : kStretch) {
  for (const Device device : working_devices(program))
    loads_.push_back(machine.start_load(settings.load, device, program));
  const auto started = [this] {
    return std::ranges::all_of(loads_, [](const auto& load) { return load->progress() != 0; });
  };
  if (!clock_->wait_until(started, clock_->now() + settings.timeout)) {
    gaps();  // its own failure explains more
    throw Timeout("the load did not start");
  }
  clock_->pause(stretch_);  // for the clocks to settle
  rates_alone_ = rates([this](Micros until) { clock_->pause(until - clock_->now()); });
}

std::uint64_t Loads::gaps() {
  std::uint64_t total = 0;
  for (const auto& load : loads_) total += load->gaps();
  return total;
}

std::vector<double> Loads::rates(const std::function<void(Micros)>& work) {
  std::vector<double> done;
  done.reserve(loads_.size());
  for (const auto& load : loads_) done.push_back(static_cast<double>(load->progress()));
  const Micros start = clock_->now();
  work(start + stretch_);
  const double elapsed_us = (clock_->now() - start).count();
  // A load that stood still counts as having done one unit, which makes its slowdown a lower bound.
  for (std::size_t i = 0; i < done.size(); ++i)
    done[i] = std::max(1.0, static_cast<double>(loads_[i]->progress()) - done[i]) / elapsed_us;
  return done;
}

LoadOutcome Loads::measure_beside(executor::Session& session) {
  LoadOutcome outcome{0, 0};
  session.run();  // wakes the engines
  const std::vector<double> beside = rates([&](Micros until) {
    const Micros start = clock_->now();
    Micros running(0);
    while (clock_->now() < until) running += session.run().total;
    outcome.overlap = running / (clock_->now() - start);
  });
  for (std::size_t i = 0; i < beside.size(); ++i)
    outcome.slowdown = std::max(outcome.slowdown, rates_alone_[i] / beside[i]);
  return outcome;
}

}  // namespace xferlab::measure
