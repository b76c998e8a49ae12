#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// gpu0 and gpu1 are joined by a link that delivers whole lines; gpu2 is not.
PlannedCase plan_lines(const std::string& test) {
  Topology topology = paper_topology(3);
  for (auto& info : topology.gpus) info.engines[engine_named("kernel")].ll128 = true;
  topology.gpus[0].links[0].whole_lines = topology.gpus[1].links[0].whole_lines = true;
  return plan_one("protocol: ll128, size: 1K, " + test, topology);
}

}  // namespace

TEST_CASE("under LL128 the destination's GPU receives, and no signal lies between it and the sender") {
  const Program one = plan_lines("transfers: [{from: gpu0, to: gpu1}]").program();
  CHECK(ops_of(one.queues.at(0)) == "send signal");
  CHECK(ops_of(one.queues.at(1)) == "receive signal");
  CHECK(one.queues.at(1).device == gpu(1));

  const Program laps = plan_lines("pattern: ping-pong, ranks: 2, laps: 2, executor: b2b").program();
  CHECK(ops_of(laps.queues.at(0)) == "send receive barrier send signal");
  CHECK(ops_of(laps.queues.at(1)) == "receive barrier send receive barrier send signal");
  CHECK(ops_of(laps.queues.at(2)) == "receive signal");
}

TEST_CASE("LL128 is unsupported where a line may arrive in parts") {
  CHECK_CONTAINS(plan_lines("transfers: [{from: gpu0, to: gpu2}]").info.reason,
                 "no promise that a line arrives whole at gpu2");
  CHECK_CONTAINS(plan_lines("transfers: [{from: gpu0, to: host0}]").info.reason,
                 "no promise that a line arrives whole at host0");
  CHECK_CONTAINS(plan_lines("engine: dma, transfers: [{from: gpu0, to: gpu1}]").info.reason, "has no protocol ll128");
  CHECK_CONTAINS(plan_lines("transfers: [{from: [gpu0, gpu0], to: gpu1}]").info.reason,
                 "only copies from one place to another");
}

}  // namespace xferlab::testing
