// Engine nccl on several GPUs: the real engine and GPU module, on the stand-ins for NCCL and HIP.

#include <dlfcn.h>

#include "analysis/comparison.hpp"
#include "machine/cluster_machine.hpp"
#include "machine/local_machine.hpp"
#include "machine/open_machine.hpp"
#include "planner/planner.hpp"
#include "reporter/rows.hpp"
#include "runner/runner.hpp"
#include "stand_in/hip/runtime.hpp"
#include "stand_in/nccl/controls.hpp"
#include "support/testing.hpp"
#include "support/thread_messenger.hpp"

// NOLINTNEXTLINE(readability-redundant-declaration): only where files are compiled together
namespace xferlab::testing {
namespace {

using stand_in::NcclFault;

/// Until the guard goes.
Guard set_variable(const char* name, const std::string& value) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  const auto old = LocalSources::own_variable(name);
  setenv(name, value.c_str(), 1);
  return {nullptr, [name, old](void* /*nothing*/) { old ? setenv(name, old->c_str(), 1) : unsetenv(name); }};
  // NOLINTEND(concurrency-mt-unsafe)
}

class NcclRig {
 public:
  explicit NcclRig(const char* file = XFERLAB_NEW_NCCL) : variable_(set_variable("XFERLAB_NCCL", file)) {
    using stand_in::Hip;
    nccl.current_gpu = [] { return Hip::current(); };
    nccl.owner_of = [this](const void* pointer) {
      const std::scoped_lock lock(hip.mutex);
      return hip.owner_of(pointer);
    };
    nccl.gpu_of_stream = [](void* stream) { return static_cast<hipStream_t>(stream)->device; };
    nccl.is_idle = [this](void* stream) {
      const std::scoped_lock lock(hip.mutex);
      return static_cast<hipStream_t>(stream)->work.empty();
    };
    nccl.enqueue = [this](void* stream, std::function<bool()> work) {
      const std::scoped_lock lock(hip.mutex);
      static_cast<hipStream_t>(stream)->work.push_back(std::move(work));
    };
    void* library = dlopen(file, RTLD_NOW);
    REQUIRE(library != nullptr);
    reinterpret_cast<void (*)(stand_in::NcclControls*)>(dlsym(library, stand_in::kAttachNccl))(&nccl);
    root_.write("dev/kfd", "");
    root_.write("proc/sys/kernel/hostname", "one-host");
  }

  std::unique_ptr<Machine> open() {
    const auto open_runtime = [](Vendor) {
      std::string reason;
      return std::unique_ptr<GpuRuntime>(xferlab_open_gpu_runtime(reason));
    };
    return open_local_machine(
        {root_.path(), open_runtime, []() -> std::unique_ptr<KfdDriver> { throw RunError("no hsakmt"); }});
  }

  /// The leader's results. Every node sees the same four GPUs.
  [[nodiscard]] std::vector<CaseResult> run_on_nodes(std::vector<std::unique_ptr<Machine>> machines,
                                                     const std::string& tests) const {
    const Description description = describe(
        "defaults: {engine: nccl, size: 3KiB, rounds: 2, iterations: 2, warmup: 1, timeout: 60s}\ntests: " + tests);
    std::vector<CaseResult> results;
    run_on_threads(machines.size(), [&](Team& team) {
      const auto machine = join_machines(std::move(machines[team.node()]), team);
      const StopFlag stop = false;
      auto own = Runner(*machine, stop).run(plan_run(description, machine->topology()).cases);
      if (team.leads()) results = std::move(own);
    });
    CHECK(nccl.aborted == nccl.connected);
    return results;
  }

  std::vector<std::unique_ptr<Machine>> open_nodes(std::size_t count) {
    std::vector<std::unique_ptr<Machine>> machines;
    while (machines.size() < count) machines.push_back(open());
    return machines;
  }

  stand_in::NcclControls nccl;
  stand_in::Hip hip;

 private:
  Scratch root_;
  Guard variable_;
};

std::vector<CaseResult> run_on_library(const std::string& keys, Machine& machine) {
  return run_test("engine: nccl, rounds: 1, iterations: 2, warmup: 1, " + keys, machine);
}

void check_all_valid(const std::vector<CaseResult>& results, std::size_t count) {
  CHECK(results.size() == count);
  for (const auto& result : results) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.validated);
  }
}

constexpr const char* kLibraryPatterns =
    "pattern: [all-gather, all-to-all, broadcast, gather, scatter, reduce, reduce-scatter, all-reduce]";

}  // namespace

TEST_CASE("nccl runs every collective, with or without the newer functions", "[stand-in]") {
  const bool is_new = GENERATE(false, true);
  NcclRig rig(is_new ? XFERLAB_NEW_NCCL : XFERLAB_OLD_NCCL);
  {
    const auto machine = rig.open();
    const auto run = [&](const std::string& keys) { return run_on_library(keys + ", timeout: 60s", *machine); };
    const std::string all = kLibraryPatterns;
    check_all_valid(run(all + ", size: 1000, ranks: [gpu2, gpu0, gpu3], root: 1, prelaunch: [no, yes]"), 16);
    check_all_valid(run(all + ", size: 1K, ranks: 1"), 8);
    check_all_valid(run(all + ", size: 1K, repeat: 3, from_offset: 4, to_offset: 12"), 8);
    check_all_valid(run("pattern: [reduce, reduce-scatter, all-reduce], size: 1002, dtype: [f16, bf16]"), 6);
    check_all_valid(run("pattern: ring, size: 77, stride: [1, 2], prelaunch: yes, multi_signal: yes"), 2);
    check_all_valid(run("pattern: aa, matrix: [[9, 5, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0], [700, 3, 0, 0]]"), 1);
    CHECK(rig.nccl.connected == 3 + 1 + 4 + 3);  // communicators are kept
    check_all_valid(run("pattern: p2p, ranks: 3, size: 77, bidirectional: [no, yes]"), 9);
    check_all_valid(run("pattern: ping-pong, ranks: 2, size: 77, laps: 3"), 1);
    CHECK_CONTAINS(run("pattern: aa, size: 1K").at(0).mechanism,
                   is_new ? "ncclAlltoAll of RCCL 2.28.9, on 4 ranks" : "ncclSend and ncclRecv of RCCL 2.8.4");
  }
  CHECK(rig.nccl.aborted == rig.nccl.connected);
  CHECK(rig.hip.allocations.empty());
  CHECK(rig.hip.streams.empty());
}

TEST_CASE("nccl shares a table with other engines, and claims neither our schedule nor our bound", "[stand-in]") {
  NcclRig rig;
  const Guard variable = set_variable("NCCL_ALGO", "Tree");
  const auto machine = rig.open();
  CHECK(field_value(machine->topology().environment, "nccl") == Value("RCCL 2.28.9"));
  CHECK(field_value(machine->topology().environment, "NCCL_ALGO") == Value("Tree"));

  Results results;
  results.cases = run_test("pattern: ag, size: 4K, iterations: 2, timeout: 60s, engine: [rccl, dma, auto]", *machine);
  check_all_valid(results.cases, 3);
  const CaseInfo& info = results.cases[0].info;
  CHECK(info.engine == "nccl");
  CHECK(info.executor == "auto");
  CHECK(info.column("algorithm") == Value("auto"));
  CHECK(info.traits.link == results.cases[1].info.traits.link);
  CHECK(info.moved_bytes == 16 * kKiB);
  CHECK(results.cases[2].info.engine == "dma");
  CHECK(make_rows(results).at(1).speedup);

  Results ours;
  ours.cases = {results.cases[1]};
  results.cases.resize(1);
  CHECK(compare({"a", {{"a", results}}}, {"b", {{"b", ours}}}, kDefaultThreshold, false).rows.at(0).ratio);

  Topology rated = open_machine("mi300x")->topology();
  for (auto& one : rated.gpus)
    one.engines[engine_named("nccl")] = machine->topology().gpus[0].engines.at(engine_named("nccl"));
  const PlannedRun planned = plan_test("pattern: ag, size: 1G, engine: [nccl, sdma]", rated);
  CHECK(planned.cases.at(0).info.status == Status::ok);
  CHECK(!planned.cases[0].info.ceiling.us);
  CHECK(planned.cases.at(1).info.ceiling.us);
}

TEST_CASE("nccl refuses what it would not do as written", "[stand-in]") {
  NcclRig rig;
  const auto machine = rig.open();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pattern: ag, ranks: 2@gpu0", "gpu0 has several ranks"},
      {"pattern: ag, ranks: [gpu0, host0]", "only the memory of GPUs"},
      {"pattern: ag, algorithm: ring", "would not follow 'algorithm: ring'"},
      {"pattern: aa, executor: swap", "would not follow 'executor: swap'"},
      {"pattern: ag, executor: parallel", "would not follow 'executor: parallel'"},
      {"pattern: all-reduce, chunk_size: 64", "would not follow 'chunk_size"},
      {"pattern: ag, workers: 4", "would not follow 'workers: 4'"},
      {"pattern: ag, blocks: 4", "would not follow 'blocks: 4'"},
      {"pattern: ag, by: destination", "would not follow 'by"},
      {"pattern: ag, clock: gpu", "GPU's clock"},
      {"pattern: ag, ranks: 1, phases: true", "no timestamps"},
      {"pattern: ag, prelaunch: true, repeat: 200", "prelaunches at most"},
      {"pattern: random", "no listed or random transfers"},
      {"transfers: [{from: gpu0, to: gpu1}]", "no listed or random transfers"},
      {"goal: broadcast, ranks: 2, transfers: [{from: in0, to: out1}]", "no listed or random transfers"}};
  for (const auto& [keys, reason] : cases) {
    const CaseInfo info = plan_one("engine: nccl, size: 4K, " + keys, machine->topology()).info;
    CHECK(info.status == Status::unsupported);
    CHECK_CONTAINS(info.reason, reason);
  }
  CHECK_CONTAINS(plan_test("pattern: ag, ranks: 1, engine: [nccl, dma]", machine->topology()).cases.at(1).info.reason,
                 "one rank");
}

TEST_CASE("a library that is missing, or is another, leaves the other engines as they are", "[stand-in]") {
  NcclRig rig;
  for (const auto& [file, reason] : {std::pair("/nonexistent/librccl.so", "cannot load what XFERLAB_NCCL names"),
                                     {"libm.so.6", "has no ncclGetVersion"},
                                     {"0", "XFERLAB_NCCL is 0"}}) {
    const Guard variable = set_variable("XFERLAB_NCCL", file);
    const auto results = run_test("pattern: ag, size: 4K, iterations: 2, engine: [nccl, dma]", *rig.open());
    CHECK(results.at(0).info.status == Status::unsupported);
    CHECK_CONTAINS(results[0].info.reason, reason);
    CHECK(results.at(1).validated);
  }
}

TEST_CASE("wrong data from the library are caught, in a rank's own chunk too", "[stand-in]") {
  NcclRig rig;
  rig.nccl.fault = GENERATE(NcclFault::skips_own_chunk, NcclFault::skips_last_rank);
  const auto results = run_on_library(std::string(kLibraryPatterns) + ", size: 1K, root: 3, timeout: 60s", *rig.open());
  CHECK(results.size() == 8);
  for (const auto& result : results) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.info.status == Status::invalid);
  }
}

TEST_CASE("a library that fails or hangs is aborted, and the next case gets a new communicator", "[stand-in]") {
  using enum NcclFault;
  const auto [fault, healthy_groups, status, reason] = GENERATE(table<NcclFault, int, Status, const char*>({
      {refuses_to_connect, 0, Status::error, "ncclCommInitRank failed: refused"},
      {refuses_calls, 0, Status::error, "ncclGroupEnd failed: refused"},
      {refuses_calls, 2, Status::error, "ncclGroupEnd failed: refused"},
      {breaks_while_running, 0, Status::error, "remote process exited"},
      {breaks_while_running, 2, Status::error, "remote process exited"},
      {hangs, 0, Status::timeout, "did not finish its first run"},
      {hangs, 2, Status::timeout, "did not finish within"},
  }));
  CAPTURE(fault, healthy_groups);
  NcclRig rig;
  const auto machine = rig.open();
  rig.nccl.fault = fault;
  rig.nccl.healthy_groups = healthy_groups;
  const CaseInfo info =
      run_on_library("pattern: all-reduce, size: 1K, prelaunch: yes, timeout: 1s", *machine).at(0).info;
  CHECK(info.status == status);
  CHECK_CONTAINS(info.reason, reason);
  CHECK(rig.nccl.aborted == rig.nccl.connected);
  rig.nccl.fault = none;
  check_all_valid(run_on_library("pattern: all-reduce, size: 1K, timeout: 60s", *machine), 1);
}

TEST_CASE("nccl runs across nodes, whichever of them have ranks", "[stand-in]") {
  NcclRig rig;
  // Tests c and d make node1 drop the communicator of b and e, which node2 keeps.
  const auto results = rig.run_on_nodes(rig.open_nodes(3), fmt::format(R"([
    {{name: a, {}, root: 2, ranks: [node1/gpu0, node0/gpu1, node2/gpu2, node0/gpu3]}},
    {{name: b, pattern: all-reduce, repeat: 2, prelaunch: true, ranks: [node2/gpu0, node1/gpu1]}},
    {{name: c, pattern: p2p, ranks: [node0/gpu0, node1/gpu1]}},
    {{name: d, pattern: ring, ranks: [node1/gpu0, node1/gpu1]}},
    {{name: e, pattern: ring, ranks: [node2/gpu0, node1/gpu1]}}])",
                                                                       kLibraryPatterns));
  check_all_valid(results, 13);
}

TEST_CASE("processes of one host share a GPU only if the library takes them for different hosts", "[stand-in]") {
  NcclRig rig;
  const auto reason = [&rig](const char* first, const char* second) {
    std::vector<Topology> nodes;
    for (const char* id : {first, second}) {
      const Guard variable = set_variable("NCCL_HOSTID", id);
      nodes.push_back(rig.open()->topology());
    }
    return plan_one("engine: nccl, pattern: ag, ranks: [node0/gpu0, node1/gpu0]", join_nodes(nodes)).info.reason;
  };
  CHECK_CONTAINS(reason("a", "a"), "give each process its own NCCL_HOSTID");
  CHECK(reason("a", "b").empty());
}

}  // namespace xferlab::testing
