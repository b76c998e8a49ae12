#include "planner/planner.hpp"

#include <set>

#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::string refusal(const std::string& test, const Topology& topology = paper_topology(4)) {
  const CaseInfo info = plan_one(test, topology).info;
  return name_of(info.status) + ": " + info.reason;
}

}  // namespace

TEST_CASE("sweeps multiply, ids are unique, and rivals share a baseline") {
  const auto cases = plan_test(
                         "name: t, each: {g: gpus}, size: [1K..4K, 1024], prelaunch: [no, yes], baseline: b,"
                         "variants: {a: {engine: dma}, b: {engine: kernel}}, transfers: [{from: host0, to: $g}]")
                         .cases;
  REQUIRE(cases.size() == 4 * 3 * 2 * 2);
  std::set<std::string> ids;
  for (const auto& planned : cases) ids.insert(planned.info.id);
  CHECK(ids.size() == cases.size());
  CHECK(cases[1].info.id == "t/a/g=gpu0/size=1KiB/prelaunch=true");
  CHECK(cases[1].info.baseline == "t/b/g=gpu0/size=1KiB/prelaunch=false");
  CHECK(cases.back().info.to == "gpu3");
}

TEST_CASE("list-valued keys sweep only where a list cannot be one value") {
  CHECK(plan_test("pattern: ring, ranks: [gpu0, gpu2]").cases.size() == 1);
  CHECK(plan_test("pattern: ring, ranks: [[gpu0, gpu2], [gpu1, gpu3]]").cases.size() == 2);
  CHECK(plan_test("pattern: ring, ranks: [2, 3, 4]").cases.size() == 3);
  CHECK(plan_test("pattern: ring, engine_id: [2, 3]").cases.size() == 1);
  CHECK(plan_test("pattern: ring, engine_id: [[2], [3]]").cases.size() == 2);
  CHECK(plan_test("pattern: p2p").cases.size() == 12);
  CHECK(plan_test("pattern: p2p, bidirectional: true").cases.size() == 6);
}

TEST_CASE("each on a transfer makes transfers that run at once") {
  const auto planned = plan_one("transfers: [{each: {a: gpus, b: gpus}, distinct: true, from: $a, to: $b}]");
  CHECK(planned.program().transfers().size() == 12);
}

TEST_CASE("a size that does not divide is rounded, and the row gives the real one") {
  const CaseInfo info = plan_one("pattern: ag, ranks: 3, size: 1000").info;
  CHECK(info.size_bytes == 3 * 320);
  CHECK(info.moved_bytes == 6 * 320);
  CHECK(plan_one("pattern: ag, ranks: 3, size: 999").info.size_bytes == 999);
}

TEST_CASE("ranks are co-located with fewer than two GPUs, but never in place of broken ones") {
  CHECK_CONTAINS(plan_one("pattern: ag", paper_topology(0)).info.notes.at(0).text, "co-located (8@host0)");
  CHECK_CONTAINS(plan_one("pattern: ag, ranks: 3", paper_topology(1)).info.notes.at(0).text, "co-located (3@gpu0)");
  Topology broken = paper_topology(0);
  broken.unusable_gpus = "no driver";
  CHECK(refusal("pattern: ag", broken) == "error: GPUs are present but unusable: no driver");
  CHECK_CONTAINS(refusal("requires: {gpus: 1}, each: {g: gpus}, transfers: [{to: $g}]", broken),
                 "error: GPUs are present");
}

TEST_CASE("the engine and the device that does the work follow from the ends") {
  const auto carrier = [](const std::string& transfer) {
    const Carrier chosen = plan_one("transfers: [{" + transfer + "}]").dispatch().carrier(0);
    return name_of(chosen.engine) + " " + to_string(chosen.by);
  };
  CHECK(carrier("from: gpu1, to: gpu2") == "dma gpu1");
  CHECK(carrier("from: gpu1, to: gpu2, by: destination") == "dma gpu2");
  CHECK(carrier("from: host0, to: gpu2") == "dma gpu2");
  CHECK(carrier("from: host0, to: host0") == "cpu host0");
  CHECK(carrier("from: host0, to: host0, by: gpu3, engine: kernel") == "kernel gpu3");
  const CaseInfo info =
      plan_one("transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0, engine: kernel, workers: 8}]").info;
  CHECK(info.engine == "mixed");
  CHECK(to_string(info.column("workers")) == "mixed");
}

TEST_CASE("what cannot work is unsupported, with the reason") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"transfers: [{from: gpu0, to: gpu7}]", "there is no gpu7: this machine has 4 GPUs"},
      {"pattern: ag, ranks: 5", "there is no gpu4"},
      {"pattern: ag, executor: broadcast", "engine dma has no broadcast"},
      {"pattern: aa, executor: swap", "has no swap command"},
      {"pattern: aa, executor: broadcast, engine: kernel", "nothing to broadcast"},
      {"pattern: ag, executor: swap, engine: kernel", "runs only exchanges"},
      {"pattern: ag, engine: nic", "engine nic is not available"},
      {"pattern: ag, engine: cpu", "cannot reach the memory of gpu0"},
      {"pattern: ag, size: 3", "too small"},
      {"pattern: ag, sync: atomic", "has no sync 'atomic'"},
      {"pattern: ag, engine_id: 2", "takes no engine_id"},
      {"pattern: ag, engine: kernel, workers: 5000", "at most 4096 workers"},
      {"pattern: gather, algorithm: ring", "no ring algorithm"},
      {"pattern: aa, ranks: 9@gpu0, engine: kernel, prelaunch: true", "72 waiting queues are more than the 64"},
      {"pattern: ag, ranks: 33@gpu0, prelaunch: true, executor: parallel", "1056 waiting queues"},
      {"executor: b2b, transfers: [{exchange: [host0, host0]}]", "only the swap executor"},
      {"transfers: [{from: [gpu0, gpu1], to: gpu2}]", "cannot sum"},
      {"size: 6, transfers: [{from: [host0, host0], to: host0}]", "multiples of 4"},
      {"transfers: [{from: 'gpu0:fine', to: gpu1}]", "no fine memory"},
      {"prelaunch: true, transfers: [{from: 'host0:pageable', to: gpu1}]", "cannot prelaunch"},
      {"engine: dma, transfers: [{from: host0, to: host0}]", "between host buffers"}};
  for (const auto& [test, reason] : cases) {
    CHECK(refusal(test).starts_with("unsupported: "));
    CHECK_CONTAINS(refusal(test), reason);
  }
  Topology isolated = paper_topology(2);
  isolated.gpus[0].links.clear();
  CHECK_CONTAINS(refusal("transfers: [{from: gpu0, to: gpu1}]", isolated), "no peer access to gpu1");
}

TEST_CASE("a cycle is listed") {
  CHECK_CONTAINS(error_of([] {
                   plan_test(
                       "transfers: [{name: x, to: gpu0, after: a}, {name: a, to: gpu0, after: c},"
                       "{name: b, to: gpu0, after: a}, {name: c, to: gpu0, after: b}]");
                 }),
                 "dependency cycle: a -> c -> b -> a");
}

TEST_CASE("unordered transfers may share bytes only to read them") {
  const auto verdict = [](const std::string& transfers) {
    return error_of(
        [&] { plan_test("size: 64, buffers: {b: {at: host0, chunks: 2}}, transfers: [" + transfers + "]"); });
  };
  const std::string fine = "(nothing was thrown)";
  CHECK(verdict("{from: b, to: host0}, {from: b, to: host0}, {to: b.1}") == fine);
  CHECK(verdict("{name: w, to: b}, {name: m, to: host0, after: w}, {from: b, to: host0, after: m}") == fine);
  CHECK_CONTAINS(verdict("{to: b}, {to: b+63}"), "race on bytes 63 to 63 of buffer 'b'");
  CHECK_CONTAINS(verdict("{name: w, to: b}, {name: r, from: b, to: host0}"), "'w' (none -> host0) and transfer 'r'");
  CHECK_CONTAINS(verdict("{from: b, to: host0}, {name: r, from: b, to: host0}, {to: b, after: r}"), "race");
  CHECK_CONTAINS(verdict("{exchange: [b, host0]}, {from: b, to: host0}"), "race");
  CHECK_CONTAINS(verdict("{from: b, to: b+1}"), "overlaps itself");
}

TEST_CASE("a plan that will not fit says so, and fit drops those sizes aloud") {
  CHECK(refusal("size: 5G, transfers: [{from: gpu0, to: gpu0}]") ==
        "error: the buffers need 10.0 GiB (10737434624 bytes) on gpu0, and 8.0 GiB (8589934592 bytes) is available");
  const PlannedRun run = plan_test("fit: true, size: 1G..16G, transfers: [{from: gpu0, to: gpu0}]");
  CHECK(run.cases.size() == 2);
  CHECK_CONTAINS(run.skipped.at(0).reason, "4GiB, 8GiB, 16GiB");
  CHECK(plan_run(describe("extends: ag", {"size=[1K, 1T]"}), paper_topology(0)).cases.back().info.status ==
        Status::error);
}

TEST_CASE("requires skips a test visibly") {
  const PlannedRun run = plan_test("requires: {gpus: 5}, pattern: ag");
  CHECK(run.cases.empty());
  CHECK_CONTAINS(run.skipped.at(0).reason, "requires 5 GPUs, and this machine has 4");
}

}  // namespace xferlab::testing
