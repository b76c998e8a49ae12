#include "planner/schedules/schedule_maker.hpp"

#include <algorithm>
#include <tuple>

#include "model/limits.hpp"
#include "parser/disks.hpp"
#include "planner/schedules/algorithms.hpp"
#include "planner/schedules/blocks.hpp"
#include "planner/schedules/chase_schedule.hpp"
#include "planner/schedules/contents.hpp"
#include "planner/schedules/goal_check.hpp"
#include "planner/schedules/order.hpp"
#include "planner/schedules/rows.hpp"

namespace xferlab::planner {
namespace {

/// A wrong destination is a race and a missed goal at once, and either may be the clearer.
void require_no_race(const Goal& goal, const Schedule& schedule, const SourceLocation& where) {
  try {
    check_accesses(schedule);
  } catch (const InputError& race) {
    try {
      require_goal(goal, schedule, where);
    } catch (const InputError& miss) {
      throw InputError(race, miss);
    }
    throw;
  }
}

/// Takes out the copies or the compute steps. What is left keeps the order that it had through them.
void keep_part(Schedule& schedule, RunOnly part) {
  std::vector<Transfer> kept;
  std::vector<std::vector<TransferId>> stands_for;  // of each old transfer: the new ones that end before it does
  std::size_t pairs = 0;
  for (Transfer& transfer : schedule.transfers) {
    std::vector<TransferId> after;
    for (const TransferId earlier : transfer.after) std::ranges::copy(stands_for[earlier], std::back_inserter(after));
    std::ranges::sort(after);
    after.erase(std::ranges::unique(after).begin(), after.end());
    pairs += after.size();
    if (pairs > limits::kDependencies)
      throw Unsupported("with 'run_only', too many pairs of transfers wait for one another");
    if ((transfer.compute() != nullptr) == (part == RunOnly::compute)) {
      transfer.after = std::exchange(after, {kept.size()});
      kept.push_back(std::move(transfer));
    }
    stands_for.push_back(std::move(after));
  }
  if (std::ranges::all_of(kept, &Transfer::background)) throw Unsupported("'run_only' leaves nothing to time");
  schedule.transfers = std::move(kept);
  if (part != RunOnly::compute) return;
  schedule.buffers.clear();
  schedule.partly_validated = false;
}

/// Refuses races, and marks a schedule in which a transfer could fail unseen.
void check_visibility(Schedule& schedule, const Case& point) {
  TransferSettings settings(point);
  const auto mover_of = [&settings](const Transfer& transfer) {
    const Settings& own = settings.of(transfer.entry);
    return std::tuple(own.engine, own.executor.engine, own.by);
  };
  const RepeatTest repeats = [&](TransferId earlier, TransferId later) {
    const Transfer& first = schedule.transfers[earlier];
    const Transfer& again = schedule.transfers[later];
    return first.from == again.from && first.to == again.to && first.bytes == again.bytes &&
           (first.entry == again.entry || mover_of(first) == mover_of(again));
  };
  if (const auto lost = check_accesses(schedule, repeats)) {
    const std::string which = lost->by_repeat ? "each turn but the last" : describe_transfer(schedule, lost->id);
    schedule.notes.push_back("what " + which + " delivers is overwritten unread, so that part is not validated");
    schedule.partly_validated = !lost->by_repeat;
  }
  if (!point.listed || !schedule.has_dependencies()) return;
  if (const auto back = find_round_trip(schedule, repeats)) {
    schedule.notes.push_back(
        describe_transfer(schedule, *back) +
        " puts back the bytes that were there, so it is not validated; give it a destination of its own");
    schedule.partly_validated = true;
  }
}

}  // namespace

Schedule make_schedule(const Case& point, const std::optional<Goal>& goal) {
  const RunOnly part = point.settings.run_only;
  if (part != RunOnly::all && !(point.listed && point.listed->schedule.has_compute()))
    throw Unsupported("'run_only' is for a list with compute steps");
  const bool takes_rows = point.listed ? !point.listed->schedule.replayed : point.settings.pattern != Pattern::latency;
  if (!takes_rows && point.settings.row_count() > 1)
    throw Unsupported("dependent loads, and the copies of a profile, take no 'rows' or 'planes'");
  if (point.settings.pattern == Pattern::latency) return chase_schedule(point);
  Schedule schedule = point.listed ? point.listed->schedule : Schedule{};
  if (!point.listed) schedule = goal ? schedule_for(*goal, point) : random_schedule(point);
  if (schedule.transfers.empty()) throw Unsupported("'each' with 'distinct' leaves no transfer on this machine");
  if (schedule.replayed) return schedule;
  parser::require_named_disks(schedule, point.settings, point.where);
  schedule.numbers.type = point.settings.dtype;
  check_shapes(schedule);
  if (goal && point.listed) {
    // What a schedule leaves behind is defined only once it is in order, and free of races.
    sort_transfers(schedule);
    require_no_race(*goal, schedule, point.where);
  }
  if (goal) require_goal(*goal, schedule, point.where);
  if (goal || !point.listed) expand_rows(schedule, point.settings, point.where);
  expand_blocks(schedule, point);
  check_shapes(schedule);
  sort_transfers(schedule);
  check_visibility(schedule, point);
  if (part != RunOnly::all) keep_part(schedule, part);
  if (schedule.has_shapes()) require_validation(schedule);
  if (schedule.has_sums())
    schedule.numbers = exact_numbers(point.settings.dtype, final_contents(schedule).most_terms());
  return schedule;
}

}  // namespace xferlab::planner
