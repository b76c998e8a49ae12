#include "schedule/goal_check.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <algorithm>
#include <unordered_map>
#include "schedule/contents.hpp"

namespace xferlab {
namespace {

/// Whether the transfers are exactly the needs, as copies. Needs read inputs and write outputs that do not overlap, so
/// that proves the goal, at a small part of the cost of following a million transfers.
bool copies_each_need(const Goal& goal, const Schedule& schedule) {
  std::vector<std::optional<BufferId>> own_ids(2 * goal.ranks.size());
  const auto is_only = [&](const std::vector<Span>& spans, const Span& wanted) {
    if (spans.size() != 1 || spans.front().offset != wanted.offset) return false;
    auto& own = own_ids[wanted.buffer];
    if (!own && schedule.buffers[spans.front().buffer].name == goal.buffer(wanted.buffer).name)
      own = spans.front().buffer;
    return own == spans.front().buffer;
  };
  return !goal.in_place &&
         std::ranges::equal(schedule.transfers, goal.needs, [&](const Transfer& transfer, const Need& need) {
           return !transfer.exchange && transfer.bytes == need.bytes && is_only(transfer.from, need.from) &&
                  is_only(transfer.to, need.to);
         });
}

class GoalCheck {
 public:
  GoalCheck(const Goal& goal, const Schedule& schedule)
      : goal_(&goal), schedule_(&schedule), contents_(final_contents(schedule)) {
    for (BufferId id = 0; id < schedule.buffers.size(); ++id) by_name_[schedule.buffers[id].name] = id;
  }

  /// What its chunk would hold, if that is wrong.
  std::optional<std::string> miss(const Need& need) {
    const auto from = own_id(need.from.buffer);
    const auto to = own_id(need.to.buffer);
    if (!to) return "nothing";
    const Bytes start = kGuardBytes + need.to.offset;
    const Content wanted =
        from ? contents_.first_content(*from).moved(kGuardBytes + need.from.offset, start) : Content{};
    std::optional<std::string> found;
    contents_.of(*to).read(start, start + need.bytes, [&](Bytes begin, Bytes /*end*/, const Contents::State& state) {
      if (!found && !(state.content == wanted))
        found = state.writer ? describe(state.content, begin) : "what it held before";
    });
    return found;
  }

 private:
  std::optional<BufferId> own_id(BufferId of_goal) {
    const auto [entry, fresh] = ids_.try_emplace(of_goal);
    if (const auto found = fresh ? by_name_.find(goal_->buffer(of_goal).name) : by_name_.end(); found != by_name_.end())
      entry->second = found->second;
    return entry->second;
  }

  std::string describe(const Content& content, Bytes position) {
    std::vector<std::string> terms;
    for (const Term& term : content.terms) {
      const Bytes offset = position + term.shift - kGuardBytes;
      std::string& text = terms.emplace_back("a fill");
      for (BufferId id = 0; id < schedule_->buffers.size(); ++id) {
        if (contents_.first_content(id).terms.front().seed != term.seed) continue;
        text = span_text(*schedule_, {id, offset});
        for (BufferId known = 0; known < 2 * goal_->ranks.size(); ++known) {
          if (own_id(known) == id) text = goal_->chunk_name({known, offset});
        }
      }
    }
    return fmt::format("the first contents of {}", fmt::join(terms, " + "));
  }

  const Goal* goal_;
  const Schedule* schedule_;
  Contents contents_;
  std::unordered_map<std::string_view, BufferId> by_name_;
  std::unordered_map<BufferId, std::optional<BufferId>> ids_;  // by the goal's numbers
};

}  // namespace

void require_goal(const Goal& goal, const Schedule& schedule, const SourceLocation& where) {
  if (copies_each_need(goal, schedule)) return;
  GoalCheck check(goal, schedule);
  for (const Need& need : goal.needs) {
    if (const auto found = check.miss(need)) {
      throw InputError(
          where, fmt::format("the schedule misses its goal, {}: {} would hold {}, and should hold {}",
                             name_of(goal.pattern), goal.chunk_name(need.to), *found, goal.chunk_name(need.from)));
    }
  }
}

}  // namespace xferlab
