// Engine nccl on several GPUs: the real engine and GPU module, on the stand-ins for NCCL and HIP.

#include <dlfcn.h>
#include <fmt/ranges.h>

#include "analysis/comparison.hpp"
#include "executor/scheduler/lockstep.hpp"
#include "interop/importers.hpp"
#include "machine/cluster_machine.hpp"
#include "machine/local_machine.hpp"
#include "machine/modules.hpp"
#include "machine/open_machine.hpp"
#include "machine/runtime_variables.hpp"
#include "measure/runner.hpp"
#include "measure/tuner.hpp"
#include "planner/planner.hpp"
#include "reporter/rows.hpp"
#include "stand_in/hip/runtime.hpp"
#include "stand_in/nccl/controls.hpp"
#include "support/testing.hpp"
#include "support/thread_messenger.hpp"

// NOLINTNEXTLINE(readability-redundant-declaration): only where files are compiled together
namespace xferlab::testing {
namespace {

using stand_in::NcclFault;
using stand_in::NcclRegistration;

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
    nccl.allocate = [](std::size_t bytes) {
      void* memory = nullptr;
      return hipMalloc(&memory, bytes) == hipSuccess ? memory : nullptr;
    };
    nccl.free = [](void* memory) { static_cast<void>(hipFree(memory)); };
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
    CHECK(nccl.registered == 0);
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
  Guard windows_ = set_variable("NCCL_CUMEM_ENABLE", "1");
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

std::string notes_of(const CaseResult& result) {
  return fmt::format("{}", fmt::join(texts_of(result.info.notes), "; "));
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
  CHECK(rig.nccl.registered == 0);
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
      {"pattern: all-reduce, cta_policy: zero", "needs an all-gather, a gather"},
      {"pattern: aa, matrix: [[0, 1], [1, 0]], cta_policy: zero", "of equal chunks"},
      {"pattern: ag, cta_policy: zero, register_buffers: false", "registered buffers"},
      {"pattern: ag, cta_policy: zero, ranks: 1", "at least 2 ranks"},
      {"pattern: ag, cta_policy: zero, prelaunch: true, repeat: 17", "prelaunches at most 16"},
      {"pattern: random", "no listed or random transfers"},
      {"transfers: [{from: gpu0, to: gpu1}]", "no listed or random transfers"},
      {"goal: broadcast, ranks: 2, transfers: [{from: in0, to: out1}]", "no listed or random transfers"}};
  for (const auto& [keys, reason] : cases) {
    const std::string size = keys.find("matrix") == std::string::npos ? "size: 4K, " : "";
    const CaseInfo info = plan_one("engine: nccl, " + size + keys, machine->topology()).info;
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

TEST_CASE("a communicator gets minutes, and an interrupt does not wait for it", "[stand-in]") {
  NcclRig rig;
  const auto machine = rig.open();
  const PlannedRun planned = plan_test("engine: nccl, pattern: ag, ranks: 1, size: 1K", machine->topology());
  CHECK(set_up_timeout(planned.cases.at(0).program(), Micros(0)) > std::chrono::minutes(3));
  rig.nccl.fault = NcclFault::connects_slowly;
  StopFlag stop = false;
  const std::jthread user([&] {
    poll_for(std::chrono::minutes(1), [&] { return rig.nccl.connecting != 0; });
    stop = true;
  });
  CHECK(Runner(*machine, stop).run(planned.cases).empty());
  CHECK(rig.nccl.connecting == 1);
  rig.nccl.fault = NcclFault::none;
  // The thread that was left behind owns the stream until its call returns.
  CHECK(poll_for(std::chrono::minutes(1), [&] {
    const std::scoped_lock lock(rig.hip.mutex);
    return rig.hip.streams.empty();
  }));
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

TEST_CASE("a row says how its buffers were registered, and why no better", "[stand-in]") {
  using enum NcclRegistration;
  const auto [answer, state, note] = GENERATE(table<NcclRegistration, const char*, const char*>({
      {grants, "; buffers registered as windows", ""},
      {gives_no_window, "; buffers registered", "not as windows: RCCL 2.28.9 has no symmetric memory"},
      {gives_plain_window, "; buffers registered", "not as windows: RCCL 2.28.9 has no symmetric memory"},
      {fails_last_window, "; buffers registered", "not as windows: ncclCommWindowRegister failed"},
      {declines_all, "; buffers not registered", "not registered: RCCL 2.28.9 declined them"},
  }));
  const std::size_t processes = GENERATE(1U, 4U);
  CAPTURE(answer, processes);
  NcclRig rig;
  rig.nccl.registration = answer;
  const auto results = rig.run_on_nodes(rig.open_nodes(processes), R"([
    {name: a, pattern: [gather, scatter, reduce], root: 2, repeat: 2, to_offset: 8, rounds: 1},
    {name: b, pattern: gather, cta_policy: zero, rounds: 1}])");
  check_all_valid(results, 4);
  for (const auto& result : results) {
    const bool asks_for_zero = &result == &results.back();
    CAPTURE(result.mechanism);
    CHECK(result.mechanism.ends_with(std::string(state) +
                                     (asks_for_zero && answer == grants ? "; CTA policy zero" : "")));
    CHECK_CONTAINS(notes_of(result), note);
    CHECK(result.info.stand_in.empty() == (!asks_for_zero || answer == grants));
  }
  const int calls = rig.nccl.grouped_calls + rig.nccl.lone_calls;
  CHECK(rig.nccl.window_calls == (answer == grants ? calls : 0));
  CHECK(rig.nccl.registered_calls == (answer == declines_all ? 0 : calls));
  CHECK(rig.nccl.copy_engine_calls == (answer == grants ? calls / 7 : 0));  // the other three make two calls a run
}

TEST_CASE("buffers are left unregistered, or without windows, where those cannot be had", "[stand-in]") {
  const auto check = [](const char* file, const std::string& keys, const char* state, const char* note) {
    NcclRig rig(file);
    const Guard variable = set_variable("NCCL_CUMEM_ENABLE", "0");
    const CaseResult result = run_on_library("pattern: broadcast, size: 1K, timeout: 60s" + keys, *rig.open()).at(0);
    CAPTURE(result.mechanism, result.info.reason);
    CHECK(result.validated);
    CHECK(result.mechanism.ends_with(state));
    CHECK_CONTAINS(notes_of(result), note);
    CHECK(rig.nccl.window_calls == 0);
    return rig.nccl.registered_calls != 0;
  };
  CHECK(check(XFERLAB_NEW_NCCL, "", "buffers registered", "needs NCCL_CUMEM_ENABLE=1"));
  CHECK(!check(XFERLAB_OLD_NCCL, "", "not registered", "RCCL 2.8.4 has no calls for that"));
  CHECK(!check(XFERLAB_NEW_NCCL, ", ranks: ['gpu0:fine', gpu1]", "not registered", "only ordinary GPU memory"));
  CHECK(!check(XFERLAB_NEW_NCCL, ", register_buffers: false", "not registered", ""));
}

TEST_CASE("the copy-engine collectives are refused where the library would not take the policy", "[stand-in]") {
  const auto reason = [](const char* file) {
    NcclRig rig(file);
    return plan_one("engine: nccl, pattern: ag, cta_policy: zero", rig.open()->topology()).info.reason;
  };
  CHECK_CONTAINS(reason(XFERLAB_OLD_NCCL), "version 2.28");
  CHECK(reason(XFERLAB_NEW_NCCL).empty());
  const Guard variable = set_variable("NCCL_CTA_POLICY", "1");
  CHECK_CONTAINS(reason(XFERLAB_NEW_NCCL), "NCCL_CTA_POLICY to be unset");
}

TEST_CASE("processes of one host divide its GPUs, and a lone call is in no group", "[stand-in]") {
  const auto [processes, placement] = GENERATE(table<std::size_t, const char*>({
      {2, "[node0/gpu0, node0/gpu1, node1/gpu2, node1/gpu3]"},
      {3, "[node0/gpu0, node1/gpu1, node2/gpu2, node2/gpu3]"},
      {4, "[node0/gpu0, node1/gpu1, node2/gpu2, node3/gpu3]"},
  }));
  NcclRig rig;
  const auto results =
      rig.run_on_nodes(rig.open_nodes(processes), fmt::format("[{{name: a, rounds: 1, {}}}]", kLibraryPatterns));
  check_all_valid(results, 8);
  const bool one_each = processes == 4;
  CHECK((rig.nccl.grouped_calls == 0) == one_each);
  CHECK((rig.nccl.lone_calls == 0) == (processes == 2));
  for (const auto& result : results) {
    CHECK(result.info.column("placement") == Value(std::string(placement)));
    CHECK_CONTAINS(result.mechanism, one_each ? "1 rank in this process; no group" : "calls in a group");
    CHECK((notes_of(result).find("a process for each GPU") == std::string::npos) == one_each);
  }
}

TEST_CASE("a rank that both sends and receives still groups its calls", "[stand-in]") {
  NcclRig rig;
  const auto results = rig.run_on_nodes(rig.open_nodes(4), "[{name: a, pattern: ring}]");
  check_all_valid(results, 1);
  CHECK(rig.nccl.lone_calls == 0);
  CHECK(rig.nccl.registered_calls == rig.nccl.grouped_calls);
}

TEST_CASE("every collective preset runs on the library, once at each size", "[stand-in]") {
  const std::string preset = GENERATE("all-gather", "all-to-all", "all-reduce", "reduce", "reduce-scatter", "rings");
  const std::string gpus = GENERATE("0,1,2,3", "2");
  if (preset == "rings" && gpus == "2") return;  // one GPU makes no ring
  CAPTURE(preset, gpus);
  NcclRig rig;
  const Guard visible = set_variable("HIP_VISIBLE_DEVICES", gpus);
  const auto machine = rig.open();
  const auto plan = [&](const std::vector<std::string>& overrides) {
    Description description = describe_file(preset);
    apply_overrides(description, overrides);
    return plan_run(description, machine->topology()).cases;
  };
  std::set<Bytes> sizes;
  for (const auto& one : plan({"engine=nccl"})) {
    CAPTURE(one.info.id, one.info.reason);
    CHECK(one.info.status == Status::ok);
    CHECK(one.info.executor == "auto");
    CHECK(sizes.insert(one.info.size_bytes).second);
  }
  CHECK(sizes.size() >= (preset == "rings" ? 2 : 19));
  const StopFlag stop = false;
  const auto results =
      Runner(*machine, stop).run(plan({"engine=nccl", "size=[1K, 12K]", "rounds=1", "iterations=2", "timeout=60s"}));
  check_all_valid(results, 2);
  CHECK(results.at(0).info.stand_in == (gpus == "2" ? "one rank" : ""));
}

TEST_CASE("the library runs without the keys that are for other engines, but not without its own", "[stand-in]") {
  NcclRig rig;
  const auto machine = rig.open();
  const auto rows = [&](const std::string& keys, const std::vector<std::string>& overrides = {}) {
    std::vector<std::string> words;
    const Description description = describe("tests: [{name: t, pattern: ag, size: 4K, " + keys + "}]", overrides);
    for (const auto& one : plan_run(description, machine->topology()).cases)
      words.push_back(one.info.id + (one.info.status == Status::ok ? "" : "!"));
    return fmt::format("{}", fmt::join(words, " "));
  };
  CHECK(rows("engine: [nccl, dma], executor: [parallel, b2b]") ==
        "t/size=4KiB/engine=nccl t/size=4KiB/engine=dma/executor=parallel t/size=4KiB/engine=dma/executor=b2b");
  CHECK(rows("executor: b2b, workers: 2", {"engine=nccl"}) == "t/size=4KiB");
  CHECK(rows("prelaunch: [no, yes]", {"engine=nccl"}) == "t/size=4KiB/prelaunch=false t/size=4KiB/prelaunch=true");
  CHECK(rows("executor: [parallel, b2b]", {"engine=nccl", "prelaunch=[no, yes]"}) ==
        "t/size=4KiB/prelaunch=false t/size=4KiB/prelaunch=true");
  CHECK(rows("engine: dma", {"engine=nccl", "executor=b2b"}) == "t/size=4KiB!");
  CHECK(rows("blocks: 4", {"engine=nccl"}).ends_with('!'));
}

TEST_CASE("tune tries the library if it is asked to, alone or against every way of another engine", "[stand-in]") {
  NcclRig rig;
  const auto machine = rig.open();
  const auto tried = [&](const std::string& engines) {
    Description description = describe_file("all-gather");
    apply_overrides(description, {engines, "size=4K", "algorithm=direct", "prelaunch=false", "rounds=1", "iterations=1",
                                  "warmup=0", "timeout=60s"});
    const StopFlag stop = false;
    const Tuning tuning = tune(description, *machine, stop, {}, {});
    CHECK(tuning.failures.empty());
    std::set<std::string> ways;
    for (const Score& one : tuning.tests.at(0).sizes.at(0).field)
      ways.insert(one.info.engine + " " + one.info.executor);
    return ways;
  };
  CHECK(tried("engine=nccl") == std::set<std::string>{"nccl auto"});
  CHECK(tried("engine=[nccl, dma]") == std::set<std::string>{"nccl auto", "dma parallel", "dma b2b"});
}

TEST_CASE("tune keeps a collective of one rank on the library", "[stand-in]") {
  NcclRig rig;
  const auto machine = rig.open();
  const StopFlag stop = false;
  const Description description =
      describe("tests: [{pattern: all-reduce, ranks: [gpu0], engine: nccl, size: 4K, iterations: 1, rounds: 1}]");
  const Tuning tuning = tune(description, *machine, stop, {}, {});
  CHECK(tuning.failures.empty());
  CHECK(tuning.tests.at(0).sizes.at(0).winner.info.engine == "nccl");
  CHECK(plan_run(tuning.description, machine->topology()).cases.at(0).info.status == Status::ok);
}

TEST_CASE("RCCL is loaded before HIP starts", "[stand-in]") {
  const std::string missing = error_of<RunError>([] { module_symbol("hip", kOpenGpuRuntime); });
  SKIP_UNLESS(missing == "(nothing was thrown)" && !gpu_is_installed("/", Vendor::amd),
              "it needs the HIP module, and no AMD GPU");
  Scratch folder;
  const std::string file = folder.path() / "librccl.so";
  std::filesystem::copy_file(XFERLAB_NEW_NCCL, file);
  const Guard variable = set_variable("XFERLAB_NCCL", file);
  CHECK_THROWS_AS(LocalSources::open_runtime_module(Vendor::amd), RunError);  // so HIP never got that far
  CHECK(dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr);
}

TEST_CASE("opening and using a machine sets no variable, and RCCL's rows say what that costs", "[stand-in]") {
  NcclRig rig;
  std::vector<Guard> restore;
  const auto names = {"GPU_MAX_HW_QUEUES", "CUDA_DEVICE_MAX_CONNECTIONS", "HSA_NO_SCRATCH_RECLAIM"};
  const auto run = [&] { return run_on_library("pattern: ag, size: 1K, timeout: 60s", *rig.open()).at(0); };
  CHECK(field_value(rig.open()->topology().environment, "HSA_NO_SCRATCH_RECLAIM") == Value("1"));
  CHECK(notes_of(run()).find("HSA_NO_SCRATCH_RECLAIM") == std::string::npos);
  for (const char* name : names) {
    restore.push_back(set_variable(name, ""));
    unsetenv(name);  // NOLINT(concurrency-mt-unsafe)
  }
  CHECK_CONTAINS(notes_of(run()), "HSA_NO_SCRATCH_RECLAIM is not 1");
  for (const char* name : names) CHECK(!LocalSources::own_variable(name));
}

TEST_CASE("a count of hardware queues that a running runtime may not have seen is not relied on", "[stand-in]") {
  const auto count = [](Vendor vendor, const std::string& at_start, const std::string& now, const char* open_file) {
    const char* name = vendor == Vendor::amd ? "GPU_MAX_HW_QUEUES" : "CUDA_DEVICE_MAX_CONNECTIONS";
    Scratch root;
    root.write("proc/self/environ", std::string("A=1") + '\0' + (at_start.empty() ? "" : name + ('=' + at_start)));
    root.write("proc/self/fd/0", "");
    std::filesystem::create_symlink(open_file, root.path() / "proc/self/fd/5");
    const Guard variable = set_variable(name, now);
    return count_hardware_queues(root.path(), vendor);
  };
  CHECK(count(Vendor::amd, "", "16", "/dev/null") == 16);
  CHECK(count(Vendor::amd, "", "16", "/dev/kfd") == 4);
  CHECK(count(Vendor::amd, "16", "16", "/dev/kfd") == 16);
  CHECK(count(Vendor::amd, "16", "2", "/dev/kfd") == 2);
  CHECK(count(Vendor::nvidia, "", "", "/dev/null") == 8);
  CHECK(count(Vendor::nvidia, "", "64", "/dev/kfd") == 32);
  CHECK(count(Vendor::nvidia, "", "32", "/dev/nvidia-uvm") == 8);
}

}  // namespace xferlab::testing
