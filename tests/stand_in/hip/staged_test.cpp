// Engine staged, on the stand-in for HIP.

#include <random>

#include "machine/local_machine.hpp"
#include "stand_in/hip/runtime.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("staging delivers any sizes, offsets and blocks, either way, through a ring that wraps", "[stand-in]") {
  const stand_in::Hip hip;
  Scratch root;
  root.write("dev/kfd", "");
  const auto machine = open_local_machine(stand_in::hip_sources(root.path()));
  std::mt19937 draw(1);  // NOLINT(bugprone-random-generator-seed)
  const auto one_of = [&draw](const std::vector<std::string>& words) { return words[draw() % words.size()]; };
  const std::string up = "from: 'host0:pageable', to: gpu0";
  const std::string down = "from: gpu1, to: 'host0:pageable'";
  for (int trial = 0; trial < 24; ++trial) {
    const bool has_blocks = trial % 2 == 0;
    const std::vector<std::string> settings{
        fmt::format("size: {}", 1 + draw() % (has_blocks ? 9'000 : 300'000)),
        fmt::format("from_offset: {}", draw() % 70),
        fmt::format("to_offset: {}", draw() % 70),
        "blocks: " + (has_blocks ? one_of({"{count: 30, from: shuffled}", "{count: 30, to: strided}"}) : "none"),
        "executor: " + one_of({"parallel", "b2b"}),
        "hints: " + one_of({"none", "streaming"}),
        "transfers: " +
            one_of({"[{" + up + "}]", "[{" + down + "}]", "[{" + up + "}, {from: gpu0, to: 'host0:pageable'}]",
                    "[{name: a, " + down + "}, {after: a, " + up + "}]"})};
    const std::string test = fmt::format("{}", fmt::join(settings, ", "));
    INFO(test);
    const auto results = run_test(
        "engine: staged, piece_size: 16K, workers: 2, rounds: 1, iterations: 2, warmup: 1, timeout: 60s, " + test,
        *machine);
    INFO(results.at(0).info.reason);
    CHECK(results.at(0).validated);
    CHECK(as_number(field_value(results.at(0).observations, "processor_us")) > 0);
  }
}

TEST_CASE("mapped memory goes to a GPU and back, staged or by the runtime", "[stand-in]") {
  const stand_in::Hip hip;
  Scratch root;
  root.write("dev/kfd", "");
  const auto machine = open_local_machine(stand_in::hip_sources(root.path()));
  const std::string transfers = "transfers: [{from: 'host0:mapped', to: gpu0}, {from: gpu1, to: 'host0:mapped'}]";
  const auto results =
      run_test("engine: [staged, dma], size: 70001, rounds: 1, iterations: 2, timeout: 60s, " + transfers, *machine);
  REQUIRE(results.size() == 2);
  for (const CaseResult& result : results) {
    INFO(result.info.reason);
    CHECK(result.validated);
    CHECK_CONTAINS(result.pages, "mapped on host0");
  }
}

TEST_CASE("staging packs and spreads rows at either end", "[stand-in]") {
  const stand_in::Hip hip;
  Scratch root;
  root.write("dev/kfd", "");
  const auto machine = open_local_machine(stand_in::hip_sources(root.path()));
  const auto [width, count] = GENERATE(table<int, int>({{7, 9000}, {1000, 90}, {16384, 5}, {40001, 3}}));
  const bool uploads = GENERATE(true, false);
  const int on_gpu = width + GENERATE(0, 3);
  const std::string test = fmt::format(
      "engine: staged, piece_size: 16K, rounds: 1, iterations: 2, timeout: 60s, size: {0}, rows: {{count: {1}, "
      "{2}_pitch: {3}, {5}_pitch: {6}}}, "
      "planes: {{count: 2, {2}_pitch: {4}}}, transfers: [{{{2}: 'host0:pageable', {5}: gpu0}}]",
      width, count, uploads ? "from" : "to", width + 13, (width + 13) * count + 5, uploads ? "to" : "from", on_gpu);
  INFO(test);
  const auto results = run_test(test, *machine);
  INFO(results.at(0).info.reason);
  CHECK(results.at(0).validated);
}

}  // namespace xferlab::testing
