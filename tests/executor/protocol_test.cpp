// The protocol between nodes, on threads, where the sanitizers can follow it.
#include "machine/cluster_machine.hpp"
#include "machine/local_machine.hpp"
#include "measure/runner.hpp"
#include "planner/planner.hpp"
#include "support/testing.hpp"
#include "support/thread_messenger.hpp"

namespace xferlab::testing {
namespace {

/// This machine without its GPUs, whose first allocation may throw.
class Moody final : public Machine, Memory {
 public:
  explicit Moody(std::function<void()> mood) : mood_(std::move(mood)) {}
  [[nodiscard]] const Topology& topology() const override { return real_->topology(); }
  Memory& memory() override { return *this; }
  Clock& clock() override { return real_->clock(); }
  Engine& engine(EngineKind kind) override { return real_->engine(kind); }

 private:
  std::unique_ptr<TestBuffers> allocate(const Program& program) override {
    if (const auto mood = std::exchange(mood_, {})) mood();
    return real_->memory().allocate(program);
  }

  std::function<void()> mood_;
  std::unique_ptr<Machine> real_ = open_local_machine({"/nonexistent"});
};

/// The leader's results. The mood is the last node's.
std::vector<CaseResult> run_on_three(const std::string& test, const std::function<void()>& mood = {}) {
  const Description description =
      describe("defaults: {rounds: 1, iterations: 3, warmup: 1, timeout: 60s}\ntests: [{" + test + "}]");
  std::vector<std::unique_ptr<Machine>> machines;
  for (const bool last : {false, false, true}) machines.push_back(std::make_unique<Moody>(last ? mood : nullptr));
  std::vector<CaseResult> results;
  run_on_threads(3, [&](Team& team) {
    const auto machine = join_machines(std::move(machines[team.node()]), team);
    const StopFlag stop = false;
    auto own = Runner(*machine, stop).run(plan_run(description, machine->topology()).cases);
    if (team.leads()) results = std::move(own);
  });
  return results;
}

constexpr const char* kOneHostEach = "ranks: node0..2/host0, size: [3K, 6K], ";

}  // namespace

TEST_CASE("three nodes run collectives in step, with signals between them") {
  const auto results =
      run_on_three(std::string(kOneHostEach) + "pattern: ag, algorithm: [direct, ring], per_transfer: true");
  REQUIRE(results.size() == 4);
  for (const auto& result : results) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.validated);
    CHECK(result.transfers.size() == 6);
  }
}

TEST_CASE("a case that one node declines is unsupported, and the job goes on") {
  const auto results = run_on_three(std::string(kOneHostEach) + "pattern: aa", [] { throw Unsupported("not today"); });
  CHECK(results.at(0).info.status == Status::unsupported);
  CHECK(results[0].info.reason == "node2 (here): not today");
  CHECK(results.at(1).validated);
}

TEST_CASE("a node's failure ends the job, and is given under its name") {
  const auto results = run_on_three(std::string(kOneHostEach) + "pattern: aa", [] { throw RunError("no memory"); });
  REQUIRE(results.size() == 1);
  CHECK(results[0].info.status == Status::error);
  CHECK(results[0].info.reason == "node2 (here): no memory");
}

TEST_CASE("copies between processes of one host are not called network") {
  Topology node = paper_topology(0);
  node.hostname = "a";
  offer_everywhere(node, engine_named("mpi"), {});
  Topology cluster = join_nodes({node, node, node});
  cluster.nodes[2].hostname = "b";
  const auto cases = plan_test("pattern: p2p, ranks: node0..2/host0", cluster).cases;
  CHECK(cases.at(0).info.traits.link == LinkClass::same_host);
  CHECK(cases.at(1).info.traits.link == LinkClass::network);
}

}  // namespace xferlab::testing
