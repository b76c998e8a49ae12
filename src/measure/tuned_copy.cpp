#include "measure/tuned_copy.hpp"

#include <algorithm>
#include <cmath>

namespace xferlab::measure {
namespace {

RunLayout layout_of(const Schedule& schedule, const Place& from, const Place& to) {
  const Shape* shape = schedule.transfers.front().shape.get();
  if (schedule.transfers.size() > 1 || (shape != nullptr && shape->planes.count > 1)) return RunLayout::list;
  if (shape == nullptr) return RunLayout::whole;
  const Bytes host_pitch = from.device.is_host() ? shape->rows.from_pitch : shape->rows.to_pitch;
  return from.device.is_host() != to.device.is_host() && host_pitch > shape->width ? RunLayout::host_rows
                                                                                   : RunLayout::rows;
}

/// A call of the library prepares nothing ahead.
bool is_unprepared(const Score& score) {
  return !score.info.prelaunch && score.info.column("graph") != Value(true) && score.info.stand_in.empty();
}

}  // namespace

bool is_plain_copy(const planner::PlannedCase& planned) {
  const Schedule& schedule = planned.dispatch();
  if (schedule.transfers.empty() || planned.settings.clock == ClockChoice::gpu) return false;
  const Transfer& first = schedule.transfers.front();
  const auto is_alike = [&](const Transfer& one) {
    return one.from.size() == 1 && one.to.size() == 1 && !one.exchanges() && !one.waits() && !one.background &&
           one.row_bytes() == first.row_bytes() && schedule.place_of(one.from[0]) == schedule.place_of(first.from[0]) &&
           schedule.place_of(one.to[0]) == schedule.place_of(first.to[0]);
  };
  return std::ranges::all_of(schedule.transfers, is_alike);
}

std::optional<TunedCopy> as_tuned_copy(const planner::PlannedCase& planned, const TunedSize& tuned) {
  if (tuned.winner.cases != 1 || !is_plain_copy(planned)) return std::nullopt;
  const Schedule& schedule = planned.dispatch();
  const Transfer& first = schedule.transfers.front();
  const Place& from = schedule.place_of(first.from[0]);
  const Place& to = schedule.place_of(first.to[0]);
  TunedCopy copy{from, to, layout_of(schedule, from, to), first.row_bytes(), moved_bytes(schedule) / first.row_bytes()};
  const auto rounded = [](const Score& score) { return std::round(score.cost_us() * 100) / 100; };
  for (const Score& trial : tuned.field) {
    if (!is_unprepared(trial)) continue;
    double& time = copy.times_us.try_emplace(trial.info.engine, rounded(trial)).first->second;
    time = std::min(time, rounded(trial));
  }
  // The final's times are surer than the trials'.
  for (const auto& [engine, best] : tuned.engine_bests) {
    if (is_unprepared(best)) copy.times_us[engine] = rounded(best);
  }
  return copy.times_us.size() > 1 ? std::optional(copy) : std::nullopt;
}

}  // namespace xferlab::measure
