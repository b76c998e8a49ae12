#include "planner/planner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "executor/lowering.hpp"
#include "executor/stamping.hpp"
#include "planner/blocks.hpp"
#include "planner/capacity.hpp"
#include "planner/census.hpp"
#include "planner/engine_choice.hpp"
#include "planner/expectation.hpp"
#include "planner/labels.hpp"
#include "planner/notes.hpp"
#include "planner/omissions.hpp"
#include "planner/order.hpp"
#include "planner/patterns.hpp"
#include "planner/placement.hpp"
#include "planner/probes.hpp"
#include "planner/queues.hpp"
#include "planner/support.hpp"

namespace xferlab {
namespace {

/// Plain copies must not pass for broadcasts: a pattern that offers none is refused, and anything else gets a note.
void check_broadcasts(const Case& point, Workload& workload) {
  const Plan& plan = workload.plan;
  const auto asks = [](const Transfer& transfer) { return transfer.carrier.executor == ExecutorKind::broadcast; };
  const auto fans_out = [](const Queue& queue) {
    return std::ranges::any_of(queue.commands, [](const Command& command) { return command.to.size() > 1; });
  };
  if (std::ranges::none_of(plan.transfers, asks) || std::ranges::any_of(plan.queues, fans_out)) return;
  const Pattern pattern = point.settings.pattern;
  const bool one_peer = point.ranks.size() == 2 && (pattern == Pattern::all_gather || pattern == Pattern::broadcast);
  if (pattern != Pattern::none && !one_peer) {
    throw Unsupported(fmt::format("nothing to broadcast: in this {}, no rank itself sends the same bytes to two peers",
                                  name_of(pattern)));
  }
  workload.notes.emplace_back("no source has two destinations, so the broadcast executor issues plain copies");
}

void check_data_flow(const Case& point, Workload& workload) {
  const Plan& plan = workload.plan;
  if (const auto lost = check_accesses(plan)) {
    workload.notes.push_back(fmt::format("what {} delivers is overwritten unread, so that part is not validated",
                                         describe_transfer(plan, *lost)));
  }
  if (point.settings.pattern != Pattern::none || !has_dependencies(plan)) return;
  if (const auto restorer = find_restorer(plan)) {
    workload.notes.push_back(
        fmt::format("{} puts back the bytes that were there, so it is not validated; give it a destination of its own",
                    describe_transfer(plan, *restorer)));
  }
}

struct Draft {
  PlannedCase planned;
  bool too_large = false;
};

Draft plan_case(const Case& point, const Topology& topology) {
  Workload workload;
  Plan& plan = workload.plan;
  Status status = Status::ok;
  std::string reason;
  bool too_large = false;
  std::optional<Plan> stamped;
  try {
    workload = point.settings.pattern == Pattern::none ? listed_workload(point, topology) : pattern_workload(point);
    locate_places(plan, topology);
    plan.knobs = static_cast<const Knobs&>(point.settings);
    plan.probe = point.settings.probe;
    expand_blocks(workload, point.settings);
    sort_transfers(plan);
    check_data_flow(point, workload);

    choose_engines(plan, topology);
    if (point.settings.probe != Probe::none) workload.notes.push_back(probe_question(point.settings.probe));
    require_supported_transfers(plan, point.settings, topology);
    build_queues(plan, point.settings, topology);
    require_supported_queues(plan, topology);
    require_probe_applies(plan, topology);
    if (point.settings.phases) stamped = with_timestamps(plan, topology);
    check_broadcasts(point, workload);
    require_load(plan, point.settings, topology);
    if (const auto shortage = memory_shortage(plan, point.settings.fit, topology)) {
      too_large = true;
      throw RunError(*shortage);
    }
  } catch (const Unsupported& error) {
    status = Status::unsupported;
    reason = error.what();
  } catch (const RunError& error) {
    status = Status::error;
    reason = error.what();
  }
  if (status != Status::ok) {
    plan.queues.clear();
    plan.signals.clear();
    plan.submissions.clear();
  }
  if (!plan.transfers.empty()) add_notes(point, topology, workload);
  CaseInfo info = label_case(point, workload, topology);
  info.status = status;
  info.reason = reason;
  return {{std::move(info), point.settings, std::move(plan), std::move(stamped)}, too_large};
}

std::optional<std::string> unmet_requirement(const Requirements& needs, const Topology& topology) {
  const char* owner = topology.nodes.empty() ? "machine" : "job";
  const auto lack = [owner](std::size_t needed, std::size_t there, const char* noun) {
    return fmt::format("it requires {}, and this {} has {}", counted(needed, noun), owner, there);
  };
  // With broken GPUs the test goes ahead and fails with the cause, since a skip would pass.
  const bool broken =
      std::ranges::any_of(topology.members(), [](const Topology& one) { return !one.unusable_gpus.empty(); });
  const std::size_t gpus = topology.all_places(DeviceKind::gpu).size();
  const std::size_t hosts = topology.all_places(DeviceKind::host).size();
  if (needs.nodes > topology.members().size())
    return fmt::format("it requires {} nodes, and this job has {}", needs.nodes, topology.members().size());
  if (needs.gpus > gpus && !broken) return lack(needs.gpus, gpus, "GPU");
  if (needs.hosts > hosts) return lack(needs.hosts, hosts, "NUMA node");
  if (needs.engine && *needs.engine != EngineKind::automatic && !topology.offers(*needs.engine) && !broken) {
    return fmt::format("it requires engine {}: {}", name_of(*needs.engine), topology.why_missing(*needs.engine));
  }
  return std::nullopt;
}

void link_baseline(const Test& test, std::vector<Draft>& rivals) {
  const auto baseline = std::ranges::find_if(rivals, [&test](const Draft& draft) {
    const CaseInfo& info = draft.planned.info;
    return info.status == Status::ok && (!test.baseline || info.variant == test.baseline->text);
  });
  if (rivals.size() < 2 || baseline == rivals.end()) return;
  for (auto& draft : rivals) {
    CaseInfo& info = draft.planned.info;
    info.baseline = baseline->planned.info.id;
    if (info.status == Status::ok && info.moved_bytes != baseline->planned.info.moved_bytes)
      info.notes.emplace_back("speedup compares times, and the baseline moves another number of bytes");
  }
  if (baseline != rivals.begin() &&
      (!test.baseline || std::prev(baseline)->planned.info.variant == test.baseline->text)) {
    baseline->planned.info.notes.emplace_back(
        "speed-ups at this size are relative to this case, since those before it cannot run");
  }
}

/// Drops the groups that `fit` allows to go, unless that would leave nothing.
void drop_oversized(const Test& test, std::vector<std::vector<Draft>>& groups, PlannedRun& run) {
  const auto droppable = [](const Draft& draft) { return draft.too_large && draft.planned.settings.fit.enabled; };
  const auto oversized = [&](const std::vector<Draft>& group) { return std::ranges::any_of(group, droppable); };
  const auto first = std::ranges::find_if(groups, oversized);
  if (first == groups.end() || std::ranges::all_of(groups, oversized)) return;
  std::set<Bytes> sizes;
  std::vector<Bound> bounds;
  for (const auto& group : groups) {
    if (!oversized(group)) continue;
    sizes.insert(group.front().planned.settings.size);
    for (const auto& draft : group) std::ranges::copy(draft.planned.settings.expect, std::back_inserter(bounds));
  }
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const Bytes size : sizes) names.push_back(format_size(size));
  const PlannedCase& example = std::ranges::find_if(*first, droppable)->planned;
  omit_cases(test, bounds,
             fmt::format("dropped sizes that do not fit: {}; at {} {}", fmt::join(names, ", "),
                         format_size(example.settings.size), example.info.reason),
             run);
  std::erase_if(groups, oversized);
}

void plan_test(const Test& test, const std::vector<Case>& cases, const Topology& topology, const CaseHook& hook,
               std::set<std::string>& ids, PlannedRun& run) {
  std::vector<std::vector<Draft>> groups;
  for (const auto& point : cases) {
    groups.resize(point.group + 1);
    PlannedCase& planned = groups.back().emplace_back(plan_case(point, topology)).planned;
    std::string& id = planned.info.id;
    const std::string wanted = id;
    for (int copy = 2; !ids.insert(id).second; ++copy) id = fmt::format("{}#{}", wanted, copy);
    if (hook) hook(planned);
  }
  drop_oversized(test, groups, run);
  for (auto& group : groups) {
    link_baseline(test, group);
    for (auto& draft : group) run.cases.push_back(std::move(draft.planned));
  }
}

}  // namespace

PlannedRun plan_run(const Description& description, const Topology& topology, const CaseHook& hook) {
  // Everything is counted before anything is built, so that a job past a limit is refused at once.
  std::vector<std::vector<Case>> cases(description.tests.size());
  Census census(topology);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Test& test = description.tests[i];
    if (!unmet_requirement(test.requirements, topology)) cases[i] = expand_cases(test, description.overrides, topology);
    for (const auto& point : cases[i]) census.add(point);
  }
  PlannedRun run;
  std::set<std::string> ids;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Test& test = description.tests[i];
    if (const auto unmet = unmet_requirement(test.requirements, topology)) {
      omit_unmet_test(test, description.overrides, *unmet, run);
    } else if (cases[i].empty()) {
      omit_empty_test(test, description.overrides, run);
    } else {
      omit_idle_rules(test, description.overrides, cases[i], run);
      plan_test(test, std::exchange(cases[i], {}), topology, hook, ids, run);
    }
  }
  return run;
}

}  // namespace xferlab
