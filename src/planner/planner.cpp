#include "planner/planner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "executor/program_maker.hpp"
#include "executor/share.hpp"
#include "machine/fabric/route_facts.hpp"
#include "machine/fabric/traffic.hpp"
#include "machine/fabric/trays.hpp"
#include "parser/keys.hpp"
#include "planner/cases/census.hpp"
#include "planner/cases/job_key.hpp"
#include "planner/cases/matrix_sizes.hpp"
#include "planner/cases/omissions.hpp"
#include "planner/dispatch.hpp"
#include "planner/goals/aimed_case.hpp"
#include "planner/goals/delegation.hpp"
#include "planner/labels.hpp"
#include "planner/memory_needs.hpp"
#include "planner/net_work.hpp"
#include "planner/notes.hpp"
#include "planner/schedules/net_effect.hpp"
#include "planner/schedules/schedule_maker.hpp"

namespace xferlab::planner {
namespace {

/// Plain copies must not pass for a pattern's broadcasts.
void require_broadcasts(const Case& point, const Program& program) {
  const Pattern pattern = point.settings.pattern;
  const bool one_peer = point.ranks.size() == 2 && (pattern == Pattern::all_gather || pattern == Pattern::broadcast);
  if (pattern != Pattern::none && !one_peer && broadcasts_nothing(program))
    throw Unsupported(fmt::format("nothing to broadcast: in this {}, no rank itself sends the same bytes to two peers",
                                  name_of(pattern)));
}

std::vector<std::shared_ptr<const SourceText>> files_of(const Case& point) {
  std::vector<std::shared_ptr<const SourceText>> files;
  const auto add = [&files](const Key& key, const Settings& settings) {
    if (auto file = key.file ? key.file(settings) : nullptr) files.push_back(std::move(file));
  };
  for (const Key& key : parser::all_keys()) add(key, point.settings);
  if (!point.listed) return files;
  for (const auto& own : point.listed->own_settings) {
    for (std::size_t i = 0; own && i < own->keys.size(); ++i) add(*own->keys[i], own->values);
  }
  return files;
}

/// Who chose a case's method. One that passes a limit is a user's mistake, but only a dead end for `tune`.
enum class Author : std::uint8_t { user, tuner };

PlannedCase plan_case(const SweepPoint& swept, const machine::Fabric& fabric, Author author) {
  const Topology& topology = fabric.topology();
  PlannedCase planned{{}, swept.settings, Refusal{}};
  auto& [dispatch, too_large, crosses_trays] = std::get<Refusal>(planned.outcome);
  Case point = static_cast<const Case&>(swept);
  Status status = Status::ok;
  std::string reason;
  std::optional<double> bound_us;
  std::optional<NetEffect> effect;
  try {
    auto [whole, goal] = aim_case(swept, topology);
    point = std::move(whole);
    if (goal) planned.collective = std::make_shared<const Case>(point);
    Schedule schedule = make_schedule(point, goal);
    // A library also copies each rank's own chunk, which does not make it another collective.
    if (goal && is_delegated(point.settings)) effect = net_effect(goal_of(point).value_or(Goal{}), point);
    if (goal && !effect) effect = net_effect(*goal, point);
    if (!effect) effect = net_effect(schedule, point);
    const machine::NetWork work = net_work(point, std::exchange(goal, std::nullopt), schedule);
    if (point.settings.collective() == Pattern::none) planned.deliveries = deliveries_of(work);
    dispatch = make_dispatch(std::move(schedule), point, topology);
    Runnable runnable = executor::make_program(dispatch, point.settings, topology);
    require_broadcasts(point, runnable.program);
    machine::require_ways_between_trays(runnable.program, topology);
    const auto shortage = memory_shortage(runnable.program, point.settings.fit, topology);
    too_large = shortage.has_value();
    if (shortage) throw RunError(*shortage);
    if (!runnable.program.delegated) bound_us = machine::bound_of(work, fabric);
    planned.outcome = std::move(runnable);
  } catch (const machine::OtherTray& error) {
    crosses_trays = true;
    status = Status::unsupported;
    reason = error.what();
  } catch (const Unsupported& error) {
    status = Status::unsupported;
    reason = error.what();
  } catch (const InputError& error) {
    if (author == Author::user) throw;
    status = Status::unsupported;
    reason = error.what();
  } catch (const RunError& error) {
    status = Status::error;
    reason = error.what();
  }
  planned.files = files_of(point);
  planned.info = label_case(point, planned.dispatch(), notes_of(point, planned, topology), topology);
  planned.info.ceiling = machine::ceiling_of(planned.program(), fabric);
  planned.info.ceiling.bound_us = bound_us;
  planned.info.effect = effect;
  if (!point.settings.expect.empty()) machine::add_route_facts(planned.program(), fabric, planned.info.ceiling);
  planned.info.status = status;
  planned.info.reason = reason;
  return planned;
}

std::optional<std::string> unmet_requirement(const Requirements& needs, const Topology& topology) {
  if (needs.without && topology.offers(needs.without))
    return "it is for machines without engine " + name_of(needs.without);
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
  if (needs.engine && !topology.offers(needs.engine) && !broken) {
    return fmt::format("it requires engine {}: {}", name_of(needs.engine), topology.why_missing(needs.engine));
  }
  return std::nullopt;
}

void link_baseline(const Test& test, const std::vector<CaseInfo*>& rivals) {
  const auto is_named = [&test](const CaseInfo* info) {
    return !test.baseline || info->variant == test.baseline->text;
  };
  const auto baseline =
      std::ranges::find_if(rivals, [&](const CaseInfo* info) { return info->status == Status::ok && is_named(info); });
  if (rivals.size() < 2 || baseline == rivals.end()) return;
  for (CaseInfo* info : rivals) info->baseline = (*baseline)->id;
  if (baseline != rivals.begin() && is_named(*std::prev(baseline))) {
    (*baseline)->notes.emplace_back(
        "speed-ups at this size are relative to this case, since those before it cannot run");
  }
}

/// Drops the groups that `fit` allows to go, unless that would leave nothing.
void drop_oversized(const Test& test, std::vector<std::vector<PlannedCase>>& groups, PlannedRun& run) {
  const auto droppable = [](const PlannedCase& one) {
    const auto* refusal = std::get_if<Refusal>(&one.outcome);
    return refusal != nullptr && refusal->too_large && one.settings.fit.enabled;
  };
  const auto oversized = [&](const std::vector<PlannedCase>& group) { return std::ranges::any_of(group, droppable); };
  const auto first = std::ranges::find_if(groups, oversized);
  if (first == groups.end() || std::ranges::all_of(groups, oversized)) return;
  std::set<Bytes> sizes;
  std::vector<Expectation> expectations;
  for (const auto& group : groups) {
    if (!oversized(group)) continue;
    sizes.insert(group.front().settings.size);
    for (const auto& one : group) std::ranges::copy(one.settings.expect, std::back_inserter(expectations));
  }
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const Bytes size : sizes) names.push_back(format_size(size));
  const PlannedCase& example = *std::ranges::find_if(*first, droppable);
  omit_cases(test, expectations,
             fmt::format("dropped sizes that do not fit: {}; at {} {}", fmt::join(names, ", "),
                         format_size(example.settings.size), example.info.reason),
             run);
  std::erase_if(groups, oversized);
}

/// An alternative that cannot run must not fail the tests that it stands beside.
void drop_unsupported(std::vector<std::vector<PlannedCase>>& groups) {
  for (auto& group : groups)
    std::erase_if(group, [](const PlannedCase& one) { return one.info.status == Status::unsupported; });
  std::erase_if(groups, [](const std::vector<PlannedCase>& group) { return group.empty(); });
}

/// A sweep of places, such as each host with each GPU, asks only for the ways that there are.
void drop_other_trays(const Test& test, std::vector<std::vector<PlannedCase>>& groups, PlannedRun& run) {
  const auto has_no_way = [](const PlannedCase& one) {
    const auto* refusal = std::get_if<Refusal>(&one.outcome);
    const Traits& traits = one.info.traits;
    return refusal != nullptr && refusal->crosses_trays &&
           (!traits.placing_columns.empty() || is_pairwise(traits.pattern));
  };
  const auto is_lost = [&](const std::vector<PlannedCase>& group) { return std::ranges::all_of(group, has_no_way); };
  if (std::ranges::all_of(groups, is_lost)) return;
  std::size_t dropped = 0;
  for (auto& group : groups) dropped += std::erase_if(group, has_no_way);
  std::erase_if(groups, [](const std::vector<PlannedCase>& group) { return group.empty(); });
  if (dropped != 0)
    omit_cases(test, {}, "left out " + counted(dropped, "case") + " with the host or a NIC of another tray", run);
}

void plan_test(const Test& test, const std::vector<SweepPoint>& cases, const Topology& topology, const CaseHook& hook,
               Author author, std::set<std::string>& ids, PlannedRun& run) {
  std::vector<std::vector<PlannedCase>> groups;
  std::string job;
  const machine::Fabric fabric(topology);
  for (const auto& point : cases) {
    if (const std::string own = job_key(point, Sameness::job); std::exchange(job, own) != own) groups.emplace_back();
    PlannedCase& planned = groups.back().emplace_back(plan_case(point, fabric, author));
    std::string& id = planned.info.id;
    const std::string wanted = id;
    for (int copy = 2; !ids.insert(id).second; ++copy) id = fmt::format("{}#{}", wanted, copy);
    if (hook) hook(planned);
  }
  if (test.requirements.without) drop_unsupported(groups);
  drop_other_trays(test, groups, run);
  drop_oversized(test, groups, run);
  for (auto& group : groups) {
    for (const auto& rivals : by_work(group)) link_baseline(test, rivals);
    for (auto& one : group) run.cases.push_back(std::move(one));
  }
}

}  // namespace

void keep_share(PlannedCase& planned, std::size_t node) {
  if (auto* refusal = std::get_if<Refusal>(&planned.outcome)) {
    refusal->dispatch = executor::share_of({refusal->dispatch, {}, {}, {}, {}, {}}, node);
  } else {
    planned.outcome = Runnable{executor::share_of(planned.program(), node)};
  }
}

std::vector<PlannedCase> plan_points(const Test& test, const std::vector<SweepPoint>& points,
                                     const Topology& topology) {
  Census census(topology);
  for (const auto& point : points) census.add(point);
  PlannedRun run;
  std::set<std::string> ids;
  plan_test(test, points, topology, {}, Author::tuner, ids, run);
  return std::move(run.cases);
}

PlannedRun plan_run(const Description& description, const Topology& topology, const CaseHook& hook) {
  // Everything is counted before anything is built, so that a job past a limit is refused at once.
  std::vector<std::vector<SweepPoint>> cases(description.tests.size());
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
      reject_size_beside_matrix(cases[i]);
      omit_idle_rules(test, description.overrides, cases[i], run);
      plan_test(test, std::exchange(cases[i], {}), topology, hook, Author::user, ids, run);
    }
  }
  return run;
}

}  // namespace xferlab::planner
