#include "analysis/statistics.hpp"
#include "machine/open_machine.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

constexpr const char* kOneLink = ", iterations: 2, warmup: 0, issuer: gpu, transfers: [{from: gpu0, to: gpu1}]";

CaseResult put(const std::string& keys, const std::string& machine_keys = "") {
  Scratch scratch;
  return run_test(keys + kOneLink, *open_machine(scratch.write("m.yaml", "{base: mi355x, " + machine_keys + "}")))
      .at(0);
}
Summary figures(const CaseResult& result) { return summarise(result).value_or(Summary{}); }

}  // namespace

TEST_CASE("the simulated MI355X is within 15% of the figures that mori publishes") {
  CHECK(figures(put("size: 64")).time_us == Approx(6).epsilon(0.15));
  Bytes size = 64 * kKiB;
  for (const double published : {17, 26, 36, 46, 52, 56, 59, 60}) {
    CAPTURE(size);
    CHECK(figures(put(fmt::format("size: {}, depth: 64", size))).gb_per_s == Approx(published).epsilon(0.15));
    size *= 2;
  }
}

TEST_CASE("a put's time is the sum of the model's costs, on the GPU's clock") {
  const std::string model =
      "model: {put_us: 1, put_fetch_us: 2, issue_us: 4, latency_us: 8, signal_us: 16, xgmi_gb_per_s: 50, store_us: 3, "
      "store_gb_per_s: 0.5}";
  const auto time = [&](const std::string& keys) { return figures(put("size: 50000" + keys, model)).time_us; };
  CHECK(time("") == Approx(1 + 2 + 4 + 1 + 8 + 16).margin(0.01));
  CHECK(time(", blocks: 2") == Approx(2 * (1 + 2 + 4 + 1 + 8 + 16)).margin(0.01));
  CHECK(time(", depth: 2") == Approx(1 + 2 * (2 + 4 + 1) + 8 + 16).margin(0.01));
  CHECK(time(", completion: read-pointer") == Approx(1 + 2 + 4 + 1).margin(0.01));
  CHECK(time(", threshold: 1M") == Approx(100 + 3).margin(0.01));
  CHECK(time(", threshold: 1M, scope: warp") == Approx(100.0 / 64 + 3).margin(0.01));
  CHECK(field_value(put("size: 64").observations, "clock") == Value(std::string("gpu")));
  CHECK(field_value(put("size: 64, threshold: 65").observations, "observed") == Value(std::string("compute units")));
  CHECK(field_value(put("size: 64, threshold: 64").observations, "observed") == Value(std::string("copy engine")));
}

TEST_CASE("a put is split across channels only into pieces of min_chunk or more") {
  Scratch scratch;
  const auto machine = open_machine(scratch.write("m.yaml", "{base: mi355x, model: {engine_gb_per_s: 1}}"));
  const auto time = [&](const std::string& keys) {
    return figures(run_test("size: 256K, iterations: 1, issuer: gpu, engine_id: [2, 4, 6, 8], transfers: [{from: gpu0, "
                            "to: gpu1}], " +
                                keys,
                            *machine)
                       .at(0))
        .time_us;
  };
  CHECK(time("channels: 4, min_chunk: 64K") < 0.3 * time("channels: 1"));
  CHECK(time("channels: 4, min_chunk: 128K") == Approx(time("channels: 2, min_chunk: 1K")));
  CHECK(time("channels: 4, min_chunk: 129K") == Approx(time("channels: 1")));
}

TEST_CASE("kernels get even engines on gfx942 and gfx950") {
  const auto machine = open_machine("mi300x");
  const auto plan = [&](const std::string& keys) {
    return plan_one("issuer: gpu, channels: 2, " + keys, machine->topology());
  };
  using Engines = std::vector<std::size_t>;
  CHECK(plan("transfers: [{from: host0, to: gpu0}]").program().queues.at(0).channel_engines == Engines{0, 0});
  CHECK(plan("transfers: [{from: gpu0, to: gpu0}]").program().queues.at(0).channel_engines == Engines{0, 2});
  CHECK(plan("engine_map: {gpu0: {gpu1: 5}}, transfers: [{from: gpu0, to: gpu1}]")
            .program()
            .queues.at(0)
            .channel_engines == Engines{4, 4});
  CHECK_CONTAINS(plan("engine_id: 3, transfers: [{from: gpu0, to: gpu1}]").info.reason, "odd engine_id 3");
  CHECK_CONTAINS(plan("pattern: ag, executor: broadcast").info.reason, "only copies from one place to another");
  CHECK(plan_one("issuer: gpu, engine_id: 3, transfers: [{from: gpu0, to: gpu1}]", open_machine("mi210")->topology())
            .info.status == Status::ok);
}

TEST_CASE("on gfx90a no channel but an upload's takes engine 0") {
  const auto machine = open_machine("mi210");
  const auto engines = [&](const std::string& ends) {
    return plan_one("issuer: gpu, channels: 2, transfers: [{" + ends + "}]", machine->topology())
        .program()
        .queues.at(0)
        .channel_engines;
  };
  CHECK(engines("from: gpu0, to: host0") == std::vector<std::size_t>{1, 1});
  CHECK(engines("from: host0, to: gpu0").front() == 0);
}

TEST_CASE("faults show in puts, and patterns run on them") {
  for (const std::string how : {"size: 4K", "size: 4K, threshold: 8K"}) {
    CHECK(put(how, "faults: [{kind: drop}]").info.status == Status::invalid);
    CHECK(put(how, "faults: [{kind: corrupt}]").info.status == Status::invalid);
    CHECK(put(how, "faults: [{kind: hang}]").info.status == Status::timeout);
  }
  CHECK_CONTAINS(put("size: 64, depth: 3000", "faults: [{kind: hang}]").info.reason,
                 "issuer 0 gave up: the ring stayed full; ring of 65536 bytes");
  for (const auto& result : run_test("pattern: ag, algorithm: [direct, ring], executor: [parallel, b2b], issuer: gpu, "
                                     "depth: 2, workers: [1, 2], size: 8K, iterations: 2, warmup: 0",
                                     *open_machine("mi300x"))) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.validated);
  }
}

}  // namespace xferlab::testing
