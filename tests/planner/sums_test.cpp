#include <set>

#include "machine/open_machine.hpp"
#include "planner/cases/listed.hpp"
#include "planner/schedules/algorithms.hpp"
#include "planner/schedules/goal_check.hpp"
#include "planner/schedules/order.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

Goal goal_of_test(const std::string& test, const Topology& topology) {
  const Description description = describe("tests: [{" + test + "}]");
  return goal_of(expand_cases(description.tests.front(), description.overrides, topology).front()).value_or(Goal{});
}

bool has_note(const PlannedCase& planned, const std::string& part) {
  return std::ranges::any_of(texts_of(planned.info.notes),
                             [&](const std::string& note) { return note.find(part) != std::string::npos; });
}

/// By transfer, those that its queue's barriers and waits prove to be done when it starts.
std::vector<std::set<TransferId>> done_before(const Program& program) {
  std::vector<std::set<TransferId>> all(program.transfers().size());
  std::vector<std::set<TransferId>> issued(program.queues.size());
  std::vector<std::set<TransferId>> done(program.queues.size());
  std::vector<std::set<TransferId>> signalled(program.signals.size());
  for (const auto& [queue, first, last, due] : program.submissions) {
    for (const Command& command : std::span(program.queues[queue].commands).first(last).subspan(first)) {
      if (command.op == Op::wait)
        done[queue].insert(signalled[command.signal].begin(), signalled[command.signal].end());
      if (command.op == Op::barrier || command.op == Op::signal) done[queue].merge(issued[queue]);
      if (command.op == Op::signal) signalled[command.signal] = done[queue];
      for (const TransferId id : command.transfers) all[id] = done[queue];
      issued[queue].insert(command.transfers.begin(), command.transfers.end());
    }
  }
  return all;
}

}  // namespace

TEST_CASE("sums: a missed goal names the contribution that is dropped, doubled or misplaced") {
  const std::string test = "pattern: reduce-scatter, ranks: 3, size: 3K, engine: kernel";
  const Goal goal = goal_of_test(test, paper_topology(4));
  const auto fault = [&](const auto& change) {
    Schedule broken = plan_one(test).program();
    change(broken.transfers[1].from);
    return error_of([&] { require_goal(goal, broken, {}); });
  };
  CHECK_CONTAINS(
      fault([](auto& from) { from.pop_back(); }),
      "out1.0 would hold the first contents of in1.1 + in2.1, and should hold in0.1 + in1.1 + in2.1; in0.1 is missing");
  CHECK_CONTAINS(fault([](auto& from) { from.push_back(from.front()); }), "in2.1; in1.1 is added more than once");
  CHECK_CONTAINS(fault([](auto& from) { from[1].offset = 0; }), "; in2.1 is missing; in2.0 is misplaced");
  CHECK_CONTAINS(fault([](auto& from) { std::ranges::reverse(from); }), "nothing was thrown");
}

TEST_CASE("sums: a staged schedule still meets its goal, has no race, and needs every transfer") {
  const Topology topology = paper_topology(9);
  for (const std::size_t ranks : {2U, 3U, 4U, 9U}) {
    for (const std::string pattern : {"reduce", "reduce-scatter", "all-reduce"}) {
      const std::string test = fmt::format(
          "pattern: {}, ranks: {}, size: {}, dtype: f16, engine: dma, chunk_size: 100, "
          "algorithm: [direct, one-shot, ring, hierarchical]",
          pattern, ranks, ranks * 230);
      const Goal goal = goal_of_test(test, topology);
      for (const auto& planned : plan_test(test, topology).cases) {
        CAPTURE(test, planned.info.id, planned.info.reason);
        REQUIRE(planned.info.status == Status::ok);
        const Schedule& staged = planned.program();
        CHECK_NOTHROW(require_goal(goal, staged, {}));
        CHECK_FALSE(check_accesses(staged));
        for (TransferId id = 0; ranks == 3 && id < staged.transfers.size(); ++id) {
          Schedule broken = staged;
          broken.transfers[id].to.clear();
          CHECK_THROWS_AS(require_goal(goal, broken, {}), InputError);
        }
      }
    }
  }
}

TEST_CASE("sums: a copy engine moves all that passes between ranks, even on one GPU, and the row says who sums") {
  const PlannedCase planned = plan_one("pattern: all-reduce, ranks: 4@gpu0, size: 256M, engine: dma");
  CHECK(planned.info.engine == "dma");
  CHECK(has_note(planned,
                 "engine dma cannot sum, so it copies the data to staging buffers, and engine kernel sums them, in "
                 "chunks of 16MiB"));
  const Program& program = planned.program();
  Bytes copied = 0;
  for (const Queue& queue : program.queues) {
    for (const Command& command : queue.commands) {
      if (!command.moves_data()) continue;
      const auto is_afar = [&](const Span& span) {
        return program.buffers()[span.buffer].rank != program.buffers()[command.to[0].buffer].rank;
      };
      CHECK(command.sums() == (queue.engine->name == "kernel"));
      CHECK(command.sums() == std::ranges::none_of(command.from, is_afar));
      copied += command.sums() ? 0 : command.bytes;
    }
  }
  CHECK(copied == 2 * 3 * 256 * kMiB);
  CHECK(program.queues.size() == 4 * (2 * 3 + 1));
  CHECK_CONTAINS(plan_one("engine: dma, transfers: [{from: [gpu0, gpu1], to: gpu0}]").info.reason, "cannot sum");
}

TEST_CASE("sums: a kernel's all-reduce is one command for each rank, from every input to every output") {
  const PlannedCase planned =
      plan_one("pattern: all-reduce, ranks: 8@gpu0, size: 8K, engine: kernel", open_machine("h100")->topology());
  REQUIRE(planned.program().queues.size() == 8);
  for (const Queue& queue : planned.program().queues) {
    CHECK(ops_of(queue) == "copy signal");
    CHECK((queue.commands[0].from.size() == 8 && queue.commands[0].to.size() == 8));
  }
}

TEST_CASE("sums: what cannot be validated exactly is refused") {
  CHECK_CONTAINS(plan_one("pattern: reduce, ranks: 257@host0, size: 64").info.reason, "exact for at most 256");
  CHECK_CONTAINS(plan_one("pattern: reduce, size: 3").info.reason, "less than one f32");
  CHECK_CONTAINS(plan_one("pattern: reduce, size: 64, dtype: f16, to_offset: 1").info.reason, "multiples of 2");
  CHECK_CONTAINS(plan_one("dtype: bf16, buffers: {a: {at: host0}}, transfers: [{name: fill, to: a}, {from: [a, host0], "
                          "to: host0, after: fill}]")
                     .info.reason,
                 "none may be a fill");
  CHECK_CONTAINS(plan_one("pattern: ag, algorithm: one-shot").info.reason, "all-gather has no one-shot algorithm");
  CHECK_CONTAINS(error_of([] { plan_test("pattern: all-reduce, size: 1G, chunk_size: 4"); }), "over the limit");
  CHECK_CONTAINS(error_of([] { plan_test("pattern: ag, chunk_size: 6"); }), "multiple of 4");
}

TEST_CASE("sums: a hierarchical algorithm crosses between groups once for each chunk and group") {
  for (const auto& [pattern, crossings] :
       {std::pair{"ag", 12}, {"aa", 12}, {"reduce-scatter", 12}, {"all-reduce", 24}, {"reduce", 2}}) {
    const PlannedCase planned = plan_one(
        fmt::format("pattern: {}, algorithm: hierarchical, group_size: 2, size: 6K", pattern), paper_topology(6));
    const Schedule& schedule = planned.program();
    const auto crosses = [&schedule](const Transfer& transfer) {
      return schedule.place_of(transfer.from[0]).device.index / 2 != schedule.place_of(transfer.to[0]).device.index / 2;
    };
    CAPTURE(pattern);
    CHECK(std::ranges::count_if(schedule.transfers, crosses) == crossings);
    CHECK(has_note(planned, "in 3 groups of 2 ranks"));
  }
}

TEST_CASE("each repeat waits for all of the one before, on the same queues, and lands in buffers of its own") {
  for (const std::string test :
       {"ag", "broadcast, algorithm: ring", "all-reduce", "all-reduce, algorithm: ring, engine: kernel",
        "ag, chunk_size: 256, executor: b2b", "all-reduce, chunk_size: 256", "aa, engine: dma", "gather, engine: dma",
        "scatter, engine: dma, by: destination", "broadcast, algorithm: ring, engine: dma",
        "aa, engine: dma, executor: b2b"}) {
    CAPTURE(test);
    const PlannedCase once = plan_one("size: 4K, pattern: " + test);
    const PlannedCase thrice = plan_one("size: 4K, repeat: 3, pattern: " + test);
    const Schedule& schedule = thrice.program();
    const std::size_t length = once.program().transfers().size();
    REQUIRE(schedule.transfers.size() == 3 * length);
    const auto done = done_before(thrice.program());
    for (TransferId id = 0; id < done.size(); ++id) {
      const std::size_t earlier = id / length * length;
      CHECK(static_cast<std::size_t>(std::distance(done[id].begin(), done[id].lower_bound(earlier))) == earlier);
    }
    CHECK(thrice.program().queues.size() == once.program().queues.size());
    CHECK_FALSE(check_accesses(schedule));
  }
  CHECK_CONTAINS(error_of([] { plan_test("pattern: ag, repeat: 1000000"); }), "over the limit");
}

}  // namespace xferlab::testing
