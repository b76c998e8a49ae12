#include "parser/assignments.hpp"
#include "planner/planner.hpp"
#include "reporter/conversion.hpp"
#include "reporter/description_writer.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("a test of typed values plans as its text does, and is saved as that text") {
  Description typed;
  Test& test = typed.tests.emplace_back();
  test.name = "a";
  test.body.settings = {assign_each(&Work::size, {4 * kKiB, kMiB}), assign(&Method::executor, {ExecutorKind::b2b})};
  test.body.buffers = {{Node::scalar("b"), Node::scalar("gpu1"), std::size_t{4}, {}}};
  TransferSpec& transfer = test.body.transfers.emplace_back();
  transfer.from = {Place{host(0), MemoryKind::pageable}};
  transfer.to = {ChunkRange{"b", 1, 2, 64}};
  transfer.group = std::size_t{7};
  transfer.settings = {assign(&Method::by, gpu(1))};
  const Description written = describe(
      "tests: [{name: a, size: [4KiB, 1MiB], executor: b2b, buffers: {b: {at: gpu1, chunks: 4}},"
      " transfers: [{from: 'host0:pageable', to: b.1..2+64B, group: 7, by: gpu1}]}]");

  const PlannedRun planned = plan_run(typed, paper_topology(2));
  CHECK(planned.cases.size() == 2);
  CHECK(converted_yaml(planned) == converted_yaml(plan_run(written, paper_topology(2))));
  CHECK(description_yaml(typed) == description_yaml(written));
  CHECK(value_in(test.body.settings, &Work::size) == std::nullopt);
  CHECK(value_in(transfer.settings, &Method::by) == WorkingEnd(gpu(1)));
}

TEST_CASE("the typed value of every key is written so that it reads back") {
  const std::string ranks = GENERATE("3", "hosts", "4@gpu0", "[gpu0, 'host0:pageable']", "node0..7/gpu0..7");
  const Description description =
      describe("tests: [{ranks: " + ranks +
               ", matrix: [[0, 1K], [3, 0]], blocks: {count: 3, to: strided, merge: true}, engine_id: [1, 2],"
               " engine_map: {gpu0: {gpu1: 4}}, disks: [/a b, /c], fit: {host: 1G}, timeout: 1.5s, size: 1000,"
               " expect: {min_of_peers: 0.9, where_known: true}}]");
  Amendment all{{}, default_settings()};
  for (const Assignment& one : description.tests[0].body.settings) values_of(one).front()(all.values);
  for (const Key& key : all_keys()) all.keys.push_back(&key);
  for (const Assignment& typed : layer_of(all)) {
    CAPTURE(typed.key);
    const std::vector<Setter> values = values_of({typed.key, as_written(typed)});
    REQUIRE(values.size() == 1);
    Settings settings;
    values.front()(settings);
    CHECK(find_key(typed.key)->show(settings) == find_key(typed.key)->show(all.values));
  }
}

}  // namespace xferlab::testing
