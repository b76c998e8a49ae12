#include <set>

#include "analysis/acceptance.hpp"
#include "interop/importers.hpp"
#include "machine/open_machine.hpp"
#include "measure/runner.hpp"
#include "parser/description_reader.hpp"
#include "parser/presets.hpp"
#include "parser/results_file.hpp"
#include "planner/planner.hpp"
#include "reporter/rows.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// Runs the first and the last case of each test.
Results sampled_results(const Description& description, Machine& machine) {
  const std::vector<PlannedCase> cases = plan_run(description, machine.topology()).cases;
  std::vector<PlannedCase> sample;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (i == 0 || i + 1 == cases.size() || cases[i - 1].info.test != cases[i + 1].info.test) sample.push_back(cases[i]);
  }
  const StopFlag stop = false;
  Results results;
  results.cases = Runner(machine, stop).run(sample);
  check_expectations(results);
  return results;
}

Results reloaded(const Results& results) { return ResultsReader().read(make_source("r.json", results_json(results))); }

void check_reloads_equal(const Results& live) {
  const Results again = reloaded(live);
  REQUIRE(again.cases.size() == live.cases.size());
  for (std::size_t i = 0; i < live.cases.size(); ++i) {
    const CaseResult& own = live.cases[i];
    CAPTURE(own.info.id);
    CHECK(again.cases[i].info.traits == own.info.traits);
    CHECK(again.cases[i].info == own.info);
    CHECK(again.cases[i] == own);
  }
}

}  // namespace

TEST_CASE("the record of every preset's cases reloads equal to the live one") {
  for (const char* name : {"mi300x", "h100"}) {
    const auto machine = open_machine(name);
    std::size_t validated = 0;
    for (const Preset& preset : all_presets()) {
      CAPTURE(name, preset.name);
      std::vector<std::string> overrides{"size=16K", "rounds=2", "iterations=1", "warmup=0"};
      if (preset.name == "kv-cache") overrides.emplace_back("blocks={count: 6, from: shuffled}");
      if (preset.name == "kv-model")
        overrides.emplace_back("kv_cache={config: {n_layer: 2, n_head: 2, n_embd: 128}, tokens: 32}");
      Description description = describe_file(std::string(preset.name));
      apply_overrides(description, overrides);
      const Results results = sampled_results(description, *machine);
      validated += static_cast<std::size_t>(std::ranges::count(results.cases, true, &CaseResult::validated));
      check_reloads_equal(results);
    }
    CHECK(validated > all_presets().size());
  }
}

TEST_CASE("so do records with goals, NICs, ranges of places and times of transfers") {
  const auto cluster = open_machine(make_source("m.yaml", "{base: mi300x, nodes: 3}"));
  const Results results = sampled_results(describe(R"(
defaults: {size: 24K, rounds: 1, iterations: 1, warmup: 0, per_transfer: true}
tests:
  - {name: range, pattern: ring}
  - {name: nics, pattern: p2p, ranks: [node0/nic7, node1/nic6], expect: {min_of_bound: 0.5, max_p99_us: 1}}
  - {name: goal, goal: broadcast, ranks: 2, algorithm: ring, transfers: [{from: in0, to: out1}]}
  - {name: fill, precision: 7%, budget: 1ms, transfers: [{to: "host1:pageable"}]}
  - {name: idle, workers: 2, engine: sdma, transfers: [{from: gpu0, to: host1}]}
)"),
                                          *cluster);
  CHECK(results.cases.at(0).info.traits.sources.size() == 24);
  CHECK(std::ranges::count(results.cases.back().info.notes, Note(NoteKind::idle_workers)) == 1);
  check_reloads_equal(results);
}

TEST_CASE("a record knows which of its settings are places, and whether it has rows") {
  const auto machine = open_machine("mi300x");
  Results results = sampled_results(describe(R"(
defaults: {size: 4K, rounds: 1, iterations: 1, warmup: 0}
tests:
  - {name: each, each: {g: [gpu1], n: [2]}, workers: $n, engine: kernel, transfers: [{from: gpu0, to: $g, by: $g}]}
  - {name: mixed, transfers: [{from: gpu0, to: gpu1, by: gpu0, rows: 2}, {from: gpu0, to: gpu1, by: gpu1}]}
  - {name: side, by: source, clock: gpu, engine: kernel, transfers: [{from: gpu0, to: gpu1}]}
)"),
                                    *machine);
  const auto traits = [&results](std::size_t row) { return results.cases.at(row).info.traits; };
  CHECK(traits(0).placing_columns == std::vector<std::string>{"by", "each_g"});
  CHECK((traits(1).placing_columns.empty() && traits(2).placing_columns.empty()));
  CHECK((!traits(0).strided && traits(1).strided));
  CHECK(traits(2).clock == ClockChoice::gpu);
  results.cases[0].throttling = Throttling{};
  results.cases[1].throttling = Throttling{"heat"};
  CHECK_CONTAINS(results_json(results), R"("no")");
  check_reloads_equal(results);
}

TEST_CASE("caveats are saved, and an earlier release's are found in its words") {
  Results results;
  CaseResult& row = results.cases.emplace_back();
  row.info.status = Status::error;
  row.caveats = {Caveat::assumed_engines};
  CHECK(reloaded(results).cases.at(0).caveats == row.caveats);
  row.caveats.clear();
  row.mechanism = "dma: runtime-chosen; copy calls on 1 stream";
  row.pages = "pinned on host1 (asked for host0)";
  CHECK(reloaded(results).cases.at(0).caveats == std::set{Caveat::runtime_chosen, Caveat::unconfirmed_pages});
}

TEST_CASE("each column has a name of its own, and gives back a value of its type") {
  const std::map<ColumnType, Value> samples{{ColumnType::text, std::string("worse")},
                                            {ColumnType::flag, true},
                                            {ColumnType::count, std::uint64_t{7}},
                                            {ColumnType::number, 0.5}};
  for (const ResultColumn& column : all_columns()) {
    CAPTURE(column.name);
    CHECK(find_column(column.name) == &column);
    if (!column.restore) continue;
    const Value value = column.name == "expectation" ? std::string("met") : samples.at(column.type);
    CaseResult result;
    column.restore(value, result);
    CHECK(column.get({&result}) == value);
  }
}

}  // namespace xferlab::testing
