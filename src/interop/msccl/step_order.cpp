#include "interop/msccl/step_order.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace xferlab::interop::msccl {

StepOrder::StepOrder(const Algo& algo) : algo_(&algo), positions_(algo.steps.size()), last_search_(algo.steps.size()) {
  std::vector<std::size_t> unmet;
  std::vector<std::vector<StepId>> followers(algo.steps.size());
  for (StepId id = 0; id < algo.steps.size(); ++id) {
    unmet.push_back(causes_.emplace_back(algo.causes(id)).size());
    for (const StepId cause : causes_[id]) followers[cause].push_back(id);
    if (unmet[id] == 0) steps_.push_back(id);
  }
  for (std::size_t next = 0; next < steps_.size(); ++next) {
    positions_[steps_[next]] = next;
    for (const StepId follower : followers[steps_[next]]) {
      if (--unmet[follower] == 0) steps_.push_back(follower);
    }
  }
  if (steps_.size() != algo.steps.size()) reject_deadlock(unmet);
}

void StepOrder::reject_deadlock(const std::vector<std::size_t>& unmet) const {
  constexpr std::size_t kShown = 8;
  const auto stuck = [&unmet](StepId id) { return unmet[id] != 0; };
  const auto cause_of = [&](StepId id) { return *std::ranges::find_if(causes_[id], stuck); };
  StepId first = 0;
  while (!stuck(first)) ++first;
  for (std::size_t hop = 0; hop < unmet.size(); ++hop) first = cause_of(first);  // which ends within the cycle
  std::vector<std::string> names{algo_->steps[first].name()};
  for (StepId id = cause_of(first); id != first; id = cause_of(id)) names.push_back(algo_->steps[id].name());
  throw InputError(
      algo_->steps[first].where,
      fmt::format("the steps deadlock, in a cycle in which each waits for the next: {}", first_few(names, kShown)));
}

bool StepOrder::precedes(StepId earlier, StepId later) {
  constexpr std::size_t kMostVisits = 500'000'000;
  const Step& wanted = algo_->steps[earlier];
  ++searches_;
  std::vector<StepId> reached{later};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Step& step = algo_->steps[reached[next]];
    if (step.gpu == wanted.gpu && step.block == wanted.block) return true;
    if (++visits_ > kMostVisits)
      throw InputError(algo_->where,
                       fmt::format("the search for races is over the limit of {} visits to steps", kMostVisits));
    for (const StepId cause : causes_[reached[next]]) {
      if (positions_[cause] >= positions_[earlier] && std::exchange(last_search_[cause], searches_) != searches_)
        reached.push_back(cause);
    }
  }
  return false;
}

}  // namespace xferlab::interop::msccl
