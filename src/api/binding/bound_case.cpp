#include "api/binding/bound_case.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "api/copies/guest.hpp"
#include "base/text.hpp"
#include "executor/offers.hpp"
#include "executor/program_maker.hpp"
#include "interop/importers.hpp"
#include "machine/local_machine.hpp"
#include "parser/assignments.hpp"

namespace xferlab::binding {
namespace {

std::string objection_to(EngineKind engine) {
  if (engine->takes_patterns) return "bind runs xferlab's own schedules, and a program can call that library itself";
  return engine->crosses_nodes || engine->reaches_disks ? "bind moves bytes only within this process's memory" : "";
}

std::unique_ptr<machine::Machine> open_part(const std::set<std::size_t>& gpus, executor::GpuRuntime*& runtime) {
  machine::LocalSources sources = machine::usual_sources();
  sources.looks_for_gpus = !gpus.empty();
  sources.objection = objection_to;
  sources.open_runtime = [&](machine::Vendor vendor) {
    if ((vendor == machine::Vendor::amd) != copies::guest().facts().is_amd)
      throw RunError("this program does not use them");
    auto opened = copies::guest().open(gpus);
    runtime = opened.get();
    return opened;
  };
  sources.open_test_data = [](machine::Vendor /*vendor*/, executor::GpuRuntime& /*runtime*/) { return nullptr; };
  sources.open_nics = []() -> std::unique_ptr<executor::NicDriver> { throw RunError("bind uses no NIC"); };
  auto opened = machine::open_local_machine(sources);
  if (!gpus.empty() && runtime == nullptr)
    throw RunError("the GPUs cannot be used: " + opened->topology().unusable_gpus);
  return opened;
}

/// The caller's buffers have their memory already.
Topology with_endless_memory(Topology topology) {
  for (auto& info : topology.hosts) info.available_bytes.reset();
  for (auto& info : topology.gpus) info.available_bytes.reset();
  return topology;
}

planner::PlannedCase take_one_case(planner::PlannedRun run, const std::optional<std::string>& wanted) {
  if (run.cases.empty()) {
    throw InputError("the description has no case to bind" +
                     (run.skipped.empty()
                          ? ""
                          : fmt::format(": test '{}' is left out: {}", run.skipped[0].test, run.skipped[0].reason)));
  }
  std::vector<std::string> ids;
  for (planner::PlannedCase& one : run.cases) {
    if (wanted ? one.info.id == *wanted : run.cases.size() == 1) return std::move(one);
    ids.push_back(one.info.id);
  }
  constexpr std::size_t kMostNamed = 6;
  if (wanted) throw InputError(fmt::format("there is no case '{}', but only {}", *wanted, first_few(ids, kMostNamed)));
  throw InputError(
      fmt::format("bind runs one case, and the description has {}: {}. Choose a test with 'only', one value of a sweep "
                  "with 'set', or a case with 'case_id'",
                  ids.size(), first_few(ids, kMostNamed)));
}

void require_bindable(const planner::PlannedCase& planned, const std::set<std::size_t>& gpus) {
  if (planned.info.status != Status::ok) {
    std::vector<std::string> names;
    names.reserve(gpus.size());
    for (const std::size_t index : gpus) names.push_back(to_string(gpu(index)));
    throw InputError(
        fmt::format("case '{}' cannot run: {}. bind uses only the GPUs that an array is on, or that 'gpus' names: {}",
                    planned.info.id, planned.info.reason, names.empty() ? "none" : first_few(names, names.size())));
  }
  if (planned.program().schedule->replayed || planned.settings.pattern == Pattern::latency)
    throw InputError("a profile's copies and dependent loads are only measurements, so they cannot be bound");
}

/// A measurement leaves them out, but a caller would find a hole in each output.
Description with_own_chunks(Description description) {
  for (Test& test : description.tests)
    test.body.settings = parser::overlay({parser::assign(&Work::own_chunk, true)}, test.body.settings);
  return description;
}

/// How many transfers would copy bytes onto themselves, as the own chunks of an all-gather in place would.
std::size_t copies_in_place(const Schedule& schedule, const ArrayStarts& starts) {
  const auto address = [&](const Span& span) {
    const auto start = starts.find(schedule.buffers[span.buffer].name);
    return start != starts.end() ? std::optional(start->second + span.offset) : std::nullopt;
  };
  return static_cast<std::size_t>(std::ranges::count_if(schedule.transfers, [&](const Transfer& one) {
    return one.from.size() == 1 && one.to.size() == 1 && address(one.from[0]) &&
           address(one.from[0]) == address(one.to[0]);
  }));
}

bool has_queue_on(const Program& program, RunsOn hardware) {
  return std::ranges::any_of(program.queues,
                             [hardware](const Queue& queue) { return queue.engine->runs_on == hardware; });
}

}  // namespace

BoundCase::BoundCase(const jobs::JobRequest& request, const std::optional<std::string>& case_id,
                     const std::set<std::size_t>& gpus, const ArrayStarts& starts)
    : machine(jobs::keep_if_stuck(open_part(gpus, runtime))) {
  const Topology topology = with_endless_memory(machine->topology());
  Description description = interop::read_description(request.source, topology);
  interop::apply_overrides(description, request.overrides);
  caller_set_dtype = parser::find_assignment(description.overrides, "dtype") != nullptr;
  parser::keep_only(description, request.only);
  const auto plan = [&](const Description& which) {
    planner::PlannedCase one = take_one_case(planner::plan_run(which, topology), case_id);
    require_bindable(one, gpus);
    return one;
  };
  planner::PlannedCase planned = plan(with_own_chunks(description));
  if (const std::size_t idle = copies_in_place(planned.program(), starts); idle != 0) {
    planner::PlannedCase without = plan(description);
    if (without.program().transfers().size() + idle == planned.program().transfers().size())
      planned = std::move(without);
  }
  id = planned.info.id;
  settings = planned.settings;
  program = std::move(std::get<Runnable>(planned.outcome).program);
  if (settings.gated() || !has_queue_on(program, RunsOn::copy_engines)) return;
  // Only a gate lets a stream hold back a queue that the runtime does not know.
  Settings gated = settings;
  gated.prelaunch = true;
  try {
    program = executor::make_program(program, gated, topology).program;
  } catch (const Unsupported&) {
    return;  // the host drives it instead
  }
}

Capabilities BoundCase::capabilities(Device device, EngineKind engine) const {
  return executor::Offers(machine->topology(), settings).of(device, engine);
}

Program BoundCase::within(std::optional<std::size_t> max_blocks) const {
  Program capped = program;
  if (!max_blocks) return capped;
  std::map<Device, std::vector<Queue*>> kernels;
  for (Queue& queue : capped.queues) {
    if (!queue.device.is_gpu()) continue;
    if (queue.engine->runs_on == RunsOn::compute_units) kernels[queue.device].push_back(&queue);
    const Capabilities can = capabilities(queue.device, queue.engine);
    if (can.host_driven || can.always_gated || queue.first(Op::compute) != nullptr)
      throw InputError(fmt::format("max_blocks cannot cap the kernels of {}", queue.first(Op::compute) != nullptr
                                                                                  ? "a compute step"
                                                                                  : "engine " + name_of(queue.engine)));
  }
  for (const auto& [device, queues] : kernels) {
    if (queues.size() > *max_blocks) {
      throw InputError(fmt::format(
          "max_blocks is {}, but the case needs a block for each of {} that a kernel runs on {}; choose an executor "
          "with fewer queues, or an engine that needs no kernel",
          *max_blocks, counted(queues.size(), "queue"), to_string(device)));
    }
    // Blocks that wait for one another must all be resident.
    const std::size_t blocks = std::min(*max_blocks, machine->topology().gpu_info(device).compute_units);
    const std::size_t share = std::max<std::size_t>(1, blocks / queues.size());
    for (Queue* queue : queues) queue->workers = std::min(share, queue->workers.value_or(share));
  }
  return capped;
}

}  // namespace xferlab::binding
