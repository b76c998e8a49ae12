#include "reporter/conversion.hpp"

#include "planner/planner.hpp"
#include "reporter/plan_report.hpp"
#include "support/random_description.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::string queues_of(const PlannedRun& run) {
  std::string text;
  for (const auto& planned : run.cases) {
    if (planned.info.status != Status::ok) continue;
    const Program& plan = planned.program();
    for (const auto& queue : plan.queues) {
      text += fmt::format("\n{} {} {}:", to_string(queue.device), name_of(queue.engine), queue.workers.value_or(0));
      for (const auto& command : queue.commands) {
        text += fmt::format(" {} {} s{}", name_of(command.op), command.bytes, command.signal);
        for (const auto& span : command.from)
          text += fmt::format(" <{}+{}", to_string(plan.place_of(span)), span.offset);
        for (const auto& span : command.to) text += fmt::format(" >{}+{}", to_string(plan.place_of(span)), span.offset);
      }
    }
  }
  return text;
}

void check_round_trip(const std::string& test) {
  CAPTURE(test);
  const PlannedRun original = plan_test(test);
  REQUIRE_FALSE(queues_of(original).empty());
  for (const auto& text : {converted_yaml(original), converted_json(original)}) {
    CHECK(queues_of(plan_run(describe(text), paper_topology(4))) == queues_of(original));
  }
}

}  // namespace

TEST_CASE("a converted description plans to the same queues") {
  check_round_trip(
      "pattern: [ag, aa, scatter], size: 4000, from_offset: 3, algorithm: [direct, ring], engine: kernel,"
      "executor: [parallel, swap, b2b], by: [auto, destination], prelaunch: [no, yes], ways: 2");
  check_round_trip("pattern: ag, ranks: 3@host0, executor: [broadcast, b2b], size: 3K");
  check_round_trip(
      "size: 1K, buffers: {'null': {at: host0, chunks: 3}}, transfers: [{name: 'a: b', each: {g: gpus}, from: $g, to: "
      "host0},"
      "{from: host0, to: ['null.1', gpu0], to_offset: 7, engine: kernel, after: 'a: b'}]");
  for (std::uint32_t seed = 1; seed <= 50; ++seed)
    check_round_trip(random_description(seed, {{"host0"}, {"cpu"}}).test);
}

TEST_CASE("a converted collective keeps its goal, its size and its buffers") {
  for (const std::string test :
       {"pattern: [ag, aa, gather, broadcast, ring], root: 1, stride: 2, size: 4001, to_offset: 5, ranks: [3, 4@gpu1]",
        "pattern: [reduce, reduce-scatter, all-reduce], algorithm: [direct, ring, hierarchical], engine: [kernel, "
        "dma], dtype: bf16, size: "
        "9K",
        "goal: broadcast, ranks: 2, size: 1000003, buffers: {tmp: {at: ranks, size: 1M}}, transfers: ["
        "{from: in0, to: out1, size: 7}, {name: a, from: in0+7, to: tmp0+1, size: 999996},"
        "{from: tmp0+1, to: out1+7, size: 999996, after: a, group: 0}]",
        "goal: ag, ranks: 2, size: 8K, buffers: {in: {at: ranks, chunks: 4}}, transfers: ["
        "{each: {r: ranks}, from: in$r, to: 'out${1 - r}.${4 * r}', group: 0},"
        "{each: {r: ranks}, from: in$r.1..3, to: 'out${1 - r}.${4 * r + 1}'}]"}) {
    check_round_trip(test);
    const PlannedRun original = plan_test(test);
    const PlannedRun converted = plan_run(describe(converted_yaml(original)), paper_topology(4));
    const auto jobs = [](const PlannedRun& run) {
      std::string text;
      for (const auto& one : run.cases) {
        if (one.info.status == Status::ok)
          text += fmt::format("{} {} {} {}\n", name_of(one.settings.collective()), name_of(one.settings.dtype),
                              one.info.size_bytes, one.info.ranks.value_or(0));
      }
      return text;
    };
    CHECK(jobs(converted) == jobs(original));
  }
}

}  // namespace xferlab::testing
