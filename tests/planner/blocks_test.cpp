#include <algorithm>

#include "analysis/statistics.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

using Offsets = std::vector<Bytes>;

PlannedCase upload(const std::string& keys) {
  return plan_one("size: 100, transfers: [{from: host0, to: gpu0}], " + keys);
}

Offsets offsets(const Program& plan, std::vector<Span> Transfer::* side) {
  Offsets result;
  for (const auto& transfer : plan.transfers()) result.push_back((transfer.*side).front().offset);
  return result;
}

}  // namespace

TEST_CASE("blocks lie packed, strided or shuffled by their seed") {
  const PlannedCase strided = upload("blocks: {count: 3, from: strided, spread: 4}, to_offset: 7");
  CHECK(offsets(strided.program(), &Transfer::from) == Offsets{0, 400, 800});
  CHECK(offsets(strided.program(), &Transfer::to) == Offsets{7, 107, 207});
  CHECK(strided.info.size_bytes == 100);
  CHECK(strided.info.moved_bytes == 300);

  const std::string both = "blocks: {count: 500, from: shuffled, to: shuffled, seed: ";
  const Program plan = upload(both + "1}").program();
  const Offsets from = offsets(plan, &Transfer::from);
  CHECK(std::set(from.begin(), from.end()).size() == 500);
  CHECK(std::ranges::max(from) < 2 * 500 * 100);
  CHECK_FALSE(std::ranges::is_sorted(from));
  CHECK(from != offsets(plan, &Transfer::to));
  CHECK(from == offsets(upload(both + "1}").program(), &Transfer::from));
  CHECK(from != offsets(upload(both + "2}").program(), &Transfer::from));
  CHECK(upload("blocks: {count: 500, merge: true}").program().transfers().at(0).bytes == 50000);
  CHECK(plan_test("blocks: {count: [2, 4], from: [packed, shuffled]}, transfers: [{to: host0}]").cases.size() == 4);
}

TEST_CASE("blocks go back to back on one queue, unless spread or sent one by one") {
  const PlannedCase plain = upload("blocks: 6");
  CHECK(plain.info.executor == "b2b");
  CHECK(plain.program().submissions.size() == 1);
  const Program spread = upload("blocks: 6, queues: 4").program();
  CHECK(ops_of(spread.queues.at(1)) == "copy copy signal");
  CHECK(ops_of(spread.queues.at(3)) == "copy signal");
  const Program singly = upload("blocks: 6, executor: parallel").program();
  CHECK(singly.queues.size() == 1);
  CHECK(singly.submissions.size() == 6);
  CHECK(plan_one("size: 1K, blocks: 6, transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0}]")
            .program()
            .queues.size() == 2);
  CHECK(upload("blocks: 2000, prelaunch: true").info.status == Status::ok);
  CHECK_CONTAINS(upload("blocks: 2000, prelaunch: true, executor: parallel").info.reason, "behind a gate");
}

TEST_CASE("bad blocks are refused where they are written") {
  CHECK_CONTAINS(error_of([] { upload("blocks: {from: shuffled}"); }), "count");
  CHECK_CONTAINS(error_of([] { upload("blocks: {count: 2, to: shufled}"); }), "did you mean 'shuffled'");
  CHECK_CONTAINS(error_of([] { plan_one("size: 1T, blocks: 100000, transfers: [{to: gpu0}]"); }),
                 "over the size limit");
  CHECK_CONTAINS(error_of([] { plan_one("buffers: {b: {at: gpu0, chunks: 3}}, blocks: 4, transfers: [{to: b}]"); }),
                 "need 4 chunks of buffer 'b'");
}

TEST_CASE("blocks are validated in patterns, named buffers and chains") {
  const std::string how =
      "size: 1002, iterations: 2, warmup: 0, workers: [1, 2], queues: [1, 3], blocks: {count: 40, from: shuffled, to: "
      "[packed, shuffled]}, ";
  for (const auto* what : {"pattern: [ag, broadcast], ranks: 3@host0, algorithm: [direct, ring]",
                           "transfers: [{exchange: [host0, host0]}]",
                           "executor: [broadcast, b2b], transfers: [{from: host0, to: [host0, host0]}]",
                           "buffers: {b: {at: host0, chunks: 50}}, transfers: [{name: in, from: host0, to: b}, {from: "
                           "b, to: host0, after: in}]"}) {
    for (const auto& result : run_test(how + what, local_machine())) {
      CAPTURE(result.info.id, result.info.reason);
      CHECK(result.validated);
    }
  }
  const Summary layers = summarise(run_test("pattern: ag, ranks: 4@host0, size: 4K, blocks: 5", local_machine()).at(0))
                             .value_or(Summary{});
  CHECK(layers.algbw_gb_per_s.value_or(0) == Approx(5 * 4096 / layers.time_us / 1e3));
}

TEST_CASE("an all-to-all takes its sizes from a matrix") {
  const PlannedCase uneven = plan_one("pattern: aa, matrix: [[9, 1K, 0], [3, 0, 2K], [0, 100, 0]]");
  std::vector<std::string> moves;
  moves.reserve(uneven.program().transfers().size());
  for (const auto& one : uneven.program().transfers())
    moves.push_back(fmt::format("{}>{} {}", describe_places(uneven.program(), one.from),
                                describe_places(uneven.program(), one.to), one.bytes));
  CHECK(moves == std::vector<std::string>{"gpu0>gpu1 1024", "gpu1>gpu0 3", "gpu1>gpu2 2048", "gpu2>gpu1 100"});
  CHECK(uneven.info.size_bytes == 2051);
  CHECK(uneven.info.ranks == 3);
  CHECK_CONTAINS(plan_one("pattern: aa, ranks: 4, matrix: [[0, 1], [1, 0]]").info.reason,
                 "2 rows, and there are 4 ranks");
  CHECK_CONTAINS(error_of([] { plan_one("pattern: aa, matrix: [[0, 1], [1]]"); }), "this row has 1 size");

  Scratch scratch;
  const std::string file = scratch.write("m.csv", "\xEF\xBB\xBF;gpu0;gpu1\r\ngpu0;;\"4 KiB\"\r\n\r\ngpu1;7;-\r\n");
  const CaseResult result = run_test("pattern: aa, ranks: 2@host0, matrix: " + file, local_machine()).at(0);
  CHECK(result.validated);
  CHECK(result.info.moved_bytes == 4103);
  CHECK_FALSE(summarise(result).value_or(Summary{}).busbw_gb_per_s);
  CHECK_CONTAINS(error_of([&] { plan_one("pattern: aa, matrix: " + scratch.write("bad.csv", "0,1\n\"1,5M\",0\n")); }),
                 "bad.csv:2:1");
}

}  // namespace xferlab::testing
