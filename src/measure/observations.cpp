#include "measure/observations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>

#include "analysis/statistics.hpp"

namespace xferlab::measure {

void Observations::add(const RoundOutcome& round) {
  engine_report_.add(round.engine_report);
  if (round.engine_report.processor_us != 0) processor_us_.push_back(round.engine_report.processor_us);
  movers_.insert(round.movers.begin(), round.movers.end());
  gpu_clock_ = round.runs.front().by_gpu;
  runs_ += round.runs.size();
  for (const auto& run : round.runs) runs_past_background_ += run.background_ended_first ? 1 : 0;
  readings_.insert(readings_.end(), round.readings.begin(), round.readings.end());
  if (round.energy)
    energy_ = {energy_.joules + round.energy->joules, energy_.time + round.energy->time,
               energy_.runs + round.energy->runs};
  if (!round.load) return;
  for (const auto& run : round.runs_alone) alone_us_.push_back(run.total.count());
  for (const auto& run : round.runs) loaded_us_.push_back(run.total.count());
  covered_runs_ += round.covered_runs;
  load_slowdowns_.push_back(round.load->slowdown);
  overlaps_.push_back(round.load->overlap);
}

void Observations::add_slowest_nodes(const RoundOutcome& round) {
  for (const auto& run : round.runs) ++times_slowest_[run.slowest_node];
}

void Observations::write(CaseResult& result) const {
  std::vector<std::string> movers;
  movers.reserve(movers_.size());
  for (const executor::MovedBy mover : movers_) movers.push_back(name_of(mover));
  result.observe("observed", fmt::format("{}", fmt::join(movers, " and ")));
  result.by_copy_engines = movers_ == std::set{executor::MovedBy::copy_engine};
  result.observe("clock", std::string(gpu_clock_ ? "gpu" : "host"));
  if (gpu_clock_) result.info.notes.emplace_back(NoteKind::gpu_clock);
  if (runs_past_background_ != 0) {
    result.info.notes.push_back(fmt::format("the background ended first in {} of {} timed runs; give it more 'times'",
                                            runs_past_background_, runs_));
    if (2 * runs_past_background_ >= runs_) result.info.stand_in = "a background that ended first";
  }
  if (!times_slowest_.empty()) {
    const auto most = std::ranges::max_element(times_slowest_, {}, [](const auto& entry) { return entry.second; });
    result.observe("slowest_node", node_name(most->first));
  }
  for (const auto& [name, words] : engine_report_.columns)
    result.observe(name, fmt::format("{}", fmt::join(words, " and ")));
  result.info.notes.insert(result.info.notes.end(), engine_report_.notes.begin(), engine_report_.notes.end());
  if (!engine_report_.stand_in.empty()) result.info.stand_in = engine_report_.stand_in;
  if (!processor_us_.empty()) result.observe("processor_us", analysis::median(processor_us_));
  if (!alone_us_.empty()) write_load(result);
  write_sensors(result);
}

void Observations::write_load(CaseResult& result) const {
  constexpr double kMostly = 0.8;
  const double alone_us = analysis::median(alone_us_);
  const double overlap = analysis::median(overlaps_);
  result.observe("alone_us", alone_us);
  result.observe("transfer_slowdown", analysis::median(loaded_us_) / alone_us);
  result.observe("load_slowdown", analysis::median(load_slowdowns_));
  result.observe("load_covered", static_cast<double>(covered_runs_) / static_cast<double>(loaded_us_.size()));
  result.observe("load_overlap", overlap);
  if (covered_runs_ != loaded_us_.size())
    result.info.notes.emplace_back("the load ran out of work during some runs; see load_covered");
  if (overlap < kMostly)
    result.info.notes.emplace_back("load_slowdown includes long pauses between runs; see load_overlap");
}

void Observations::write_sensors(CaseResult& result) const {
  for (const auto& [name, member] : {std::pair("gpu_clock_mhz", &machine::GpuReading::clock_mhz),
                                     {"memory_clock_mhz", &machine::GpuReading::memory_clock_mhz}}) {
    std::set<std::uint64_t> seen;
    for (const auto& reading : readings_) {
      if (const auto mhz = reading.*member) seen.insert(*mhz);
    }
    if (!seen.empty()) result.observe(name, *seen.begin());
  }
  std::set<machine::ThrottleCause> causes;
  bool known = false;
  for (const auto& reading : readings_) {
    known = known || reading.throttling;
    if (reading.throttling) causes.insert(reading.throttling->begin(), reading.throttling->end());
  }
  const Throttling throttling{causes.empty() ? "" : machine::throttle_text(causes, " and ")};
  if (known) result.throttling = throttling;
  if (throttling.occurred()) result.info.notes.push_back("a GPU was throttled: " + throttling.causes);
  if (energy_.runs == 0) return;
  result.observe("power_w", energy_.joules / std::chrono::duration<double>(energy_.time).count());
  result.observe("energy_j", energy_.joules / static_cast<double>(energy_.runs));
}

}  // namespace xferlab::measure
