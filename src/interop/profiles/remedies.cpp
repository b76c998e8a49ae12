#include "interop/profiles/remedies.hpp"

#include <algorithm>
#include <cmath>

#include "model/engine_rules.hpp"
#include "parser/assignments.hpp"
#include "parser/keys.hpp"

namespace xferlab::interop::traces {
namespace {

/// The one that makes the same calls as a profiled program.
EngineKind runtime_engine() { return first_engine_on(RunsOn::gpu_runtime); }

/// Without such a call, the engine would only loop over the copies.
void require_batch_call(const Topology& topology) {
  const auto has_call = [](const GpuInfo& gpu) {
    const auto offer = gpu.engines.find(runtime_engine());
    return offer != gpu.engines.end() && offer->second.batch_calls;
  };
  if (std::ranges::none_of(topology.members().front().gpus, has_call))
    throw Unsupported("this machine's runtime has no call that batches copies");
}

/// Whether there was any pageable memory.
bool pin_memory(Profile& run) {
  bool changed = false;
  for (ProfiledCopy& copy : run.copies) {
    for (ProfiledMemory* end : {&copy.from, &copy.to}) {
      if (*end != ProfiledMemory::pageable) continue;
      *end = ProfiledMemory::pinned;
      changed = true;
    }
  }
  return changed;
}

}  // namespace

Test replay_test(std::string name, std::shared_ptr<const Profile> profile, const SourceLocation& where) {
  Test test;
  test.name = std::move(name);
  test.where = where;
  test.profile = std::move(profile);
  test.profiled_engine = runtime_engine();
  test.body.settings = {parser::assign(&Method::engine, runtime_engine(), where),
                        parser::assign(&Method::executor, {ExecutorKind::b2b}, where)};
  return test;
}

Layer run_lengths(const ProfileTally& copies, Micros idle) {
  constexpr Micros kRound = std::chrono::milliseconds(500);
  constexpr Micros kCall(3);
  constexpr double kSlowestBytesPerUs = 500;
  const Settings& usual = parser::default_settings();
  const Micros run = idle + copies.time + kCall * static_cast<double>(copies.count + 1);
  const Micros worst = 2 * run + Micros(static_cast<double>(copies.bytes) / kSlowestBytesPerUs);
  Layer layer;
  if (kRound / run < static_cast<double>(usual.iterations)) {
    const auto iterations = static_cast<std::size_t>(std::llround(std::max(3.0, kRound / run)));
    layer = {parser::assign(&Measurement::iterations, iterations), parser::assign(&Measurement::warmup, 1)};
  }
  if (worst > usual.timeout) {
    const std::chrono::seconds timeout(std::llround(std::min<Micros>(worst, std::chrono::days(1)).count() / 1e6 + 1));
    layer.push_back(parser::assign(&Measurement::timeout, timeout));
  }
  return layer;
}

std::optional<Test> remedy_test(std::string name, Profile run, Remedy remedy, const Topology& topology) {
  using enum Remedy;
  const Direction direction = run.copies.front().direction();
  const bool is_pageable = direction.from == ProfiledMemory::pageable || direction.to == ProfiledMemory::pageable;
  if (remedy == staged && !is_pageable) return std::nullopt;
  const bool pins = remedy != as_it_is && remedy != staged && pin_memory(run);
  if (remedy == pinned && !pins) return std::nullopt;
  const Issue issue = run.copies.front().issue;
  if ((remedy == batched && issue == Issue::in_batch) || (remedy == graph && issue == Issue::in_graph))
    return std::nullopt;
  if ((remedy == batched || remedy == graph) && run.copies.size() == 1) return std::nullopt;
  if (remedy != as_it_is && !is_on_gpu(direction.from) && !is_on_gpu(direction.to))
    throw Unsupported("the processor makes a copy between host buffers");
  if (remedy == batched) require_batch_call(topology);

  ProfileTally tally;
  for (const ProfiledCopy& copy : run.copies) tally.add(copy.bytes, copy.duration);
  // What the program does already is the way that the others must beat.
  if (remedy <= pinned && issue == Issue::in_batch) remedy = batched;
  if (remedy <= pinned && issue == Issue::in_graph && (pins || !is_pageable)) remedy = graph;
  run.ordered = remedy != batched && remedy != by_kernel && remedy != staged;
  Test test = replay_test(std::move(name), std::make_shared<const Profile>(std::move(run)), {});
  Layer& settings = test.body.settings;
  settings = parser::overlay(settings, run_lengths(tally, {}));
  if (remedy == graph) settings.push_back(parser::assign_option("graph", {true}));
  if (remedy >= by_kernel)
    settings = parser::overlay(settings,
                               {parser::assign(&Method::engine, engine_named(remedy == staged ? "staged" : "kernel"))});
  return test;
}

}  // namespace xferlab::interop::traces
