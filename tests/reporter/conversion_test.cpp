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

}  // namespace xferlab::testing
