// The real NCCL or RCCL, on as many GPUs as there are.

#include <algorithm>
#include <set>

#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("the library's collectives validate on one GPU, and on all", "[gpu]") {
  const Topology& topology = local_machine().topology();
  SKIP_UNLESS(topology.offers(engine_named("nccl")), topology.why_missing(engine_named("nccl")));
  for (const std::size_t ranks : std::set<std::size_t>{1, topology.gpus.size()}) {
    const auto results = run_test(
        fmt::format(
            "engine: nccl, pattern: [all-gather, all-to-all, broadcast, gather, scatter, reduce, reduce-scatter, "
            "all-reduce], ranks: {}, size: [1002, 8MiB], dtype: [f32, f16, bf16], prelaunch: [no, yes], "
            "rounds: 1, iterations: 2, warmup: 0",
            ranks),
        local_machine());
    CHECK(results.size() == 96);
    for (const auto& result : results) {
      CAPTURE(result.info.id, result.info.reason);
      CHECK(result.validated);
      // Either they are registered, or a note says why not.
      const bool explained = std::ranges::any_of(texts_of(result.info.notes), [](const std::string& note) {
        return note.starts_with("the buffers are not registered");
      });
      CHECK((result.mechanism.find("buffers registered") != std::string::npos) != explained);
    }
  }
}

TEST_CASE("the library's sends and receives validate between GPUs", "[gpu]") {
  const Topology& topology = local_machine().topology();
  SKIP_UNLESS(topology.offers(engine_named("nccl")) && topology.gpus.size() > 1, "it needs the library and two GPUs");
  for (const auto& result : run_test(
           "engine: nccl, pattern: [p2p, ring, ping-pong], ranks: 2, size: 100003, repeat: 2, rounds: 1, iterations: 2",
           local_machine())) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.validated);
  }
}

}  // namespace xferlab::testing
