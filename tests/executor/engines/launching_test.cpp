#include "analysis/statistics.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::vector<CaseResult> launched(const std::string& test) {
  auto results = run_test("rounds: 2, iterations: 4, warmup: 1, " + test, local_machine());
  for (const auto& one : results) {
    CAPTURE(one.info.id, one.info.reason);
    CHECK(one.validated);
  }
  return results;
}

}  // namespace

TEST_CASE("graphs move the right bytes, with gates and by either clock", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  const std::string ways = "graph: true, engine: [dma, kernel], prelaunch: [no, yes], clock: [host, gpu], ";
  launched(ways +
           "pattern: ag, ranks: 5@gpu0, size: [5000, 20M], algorithm: [direct, ring], executor: [parallel, b2b]");
  launched(ways + "size: 4K, blocks: {count: 1000, from: shuffled}, transfers: [{from: host0, to: gpu0}]");
  launched(ways + "size: 1M, transfers: [{from: gpu0, to: host0}]");
}

TEST_CASE("the GPU's clock gives a time that the host's contains", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (const std::string engine : {"dma", "kernel"}) {
    const auto results =
        launched("engine: " + engine + ", size: 256M, clock: [host, gpu], transfers: [{from: gpu0, to: gpu0}]");
    CHECK(field_value(results.at(1).observations, "clock") == Value(std::string("gpu")));
    // Wide enough for any noise, and narrow enough for a wrong unit or a missed copy.
    const double ratio = median_time(results.at(1).rounds) / median_time(results.at(0).rounds);
    CHECK((ratio > 0.5 && ratio < 1.5));
  }
}

TEST_CASE("the batch call takes its options", "[gpu]") {
  const Topology& topology = local_machine().topology();
  SKIP_UNLESS(topology.offers(engine_named("dma")) && topology.gpus[0].engines.at(engine_named("dma")).batch_options,
              "no GPU with such a call");
  const std::string options =
      "batch_overlap: [no, yes], batch_order: [stream, call, any], size: 4K, blocks: [none, {count: 300, to: "
      "shuffled}], ";
  launched(options + "transfers: [{from: host0, to: gpu0}]");
  launched(options + "transfers: [{from: gpu0, to: gpu0}]");
}

}  // namespace xferlab::testing
