// The real driver code, from discovery to teardown, against the stand-in.

#include <fmt/ranges.h>

#include "interop/importers.hpp"
#include "machine/local_machine.hpp"
#include "measure/runner.hpp"
#include "planner/planner.hpp"
#include "stand_in/kfd_files.hpp"
#include "stand_in/thread_puts.hpp"
#include "support/random_description.hpp"
#include "support/testing.hpp"

extern "C" xferlab::KfdDriver* xferlab_open_kfd_driver(std::string& reason);
#include "executor/engines/sdma/sdma_engine.hpp"
#include "machine/local_memory.hpp"
#include "measure/rounds/test_session.hpp"

namespace xferlab::testing {
namespace {

using stand_in::kGpus;

std::unique_ptr<KfdDriver> open_driver() {
  std::string reason;
  std::unique_ptr<KfdDriver> driver(xferlab_open_kfd_driver(reason));
  if (!driver) throw RunError(reason);
  return driver;
}

/// Stands for HIP: it shows the last two GPUs, in reverse, and owns the memory.
class PretendHip final : public GpuRuntime {
 public:
  explicit PretendHip(const std::string& model = "") {
    for (const auto* address : {"0000:04:00.0", "0000:03:00.0"}) {
      GpuInfo& info = facts_.gpus.emplace_back().info;
      info.model = model;
      info.pci_address = address;
      info.links = {{gpu(2 - facts_.gpus.size())}};
    }
    memory_->use_gpus({132, 131});
    memory_->share_with_hip();
  }

  [[nodiscard]] const RuntimeFacts& facts() const override { return facts_; }
  void connect(Device user, Device owner) override { memory_->connect(user, owner); }
  Allocation allocate(const Place& place, Bytes bytes) override { return memory_->allocate(place, bytes); }
  [[nodiscard]] std::unique_ptr<GpuTestData> test_data() const { return staged_test_data(*memory_); }
  void set_bytes(Device /*device*/, std::span<std::byte> /*memory*/, std::uint8_t /*value*/) override {
    throw RunError("no memset");
  }
  std::unique_ptr<Stream> open_stream(Device /*device*/) override { throw RunError("no streams"); }
  void upload(Device /*device*/, std::byte* /*to*/, std::span<const std::byte> /*bytes*/) override {
    throw RunError("no uploads");
  }
  std::size_t resident_blocks(Device /*device*/, KernelPath /*path*/, unsigned /*threads*/) override { return 1; }
  void download(Device /*device*/, const std::byte* /*from*/, std::span<std::byte> /*bytes*/) override {
    throw RunError("no downloads");
  }
  double ticks_per_us(Device /*device*/) override { return 1; }
  std::optional<bool> while_held(Device /*device*/, Micros /*longest*/,
                                 const std::function<bool()>& /*meanwhile*/) override {
    return std::nullopt;
  }

 private:
  RuntimeFacts facts_;
  std::unique_ptr<KfdDriver> memory_ = open_driver();
};

/// A machine's files, and the stand-in behind them.
struct Rig {
  Scratch root;
  stand_in::Kernel kernel;
  LocalSources sources{root.path(),
                       [](Vendor) -> std::unique_ptr<GpuRuntime> { throw RunError("no HIP"); },
                       open_driver,
                       {4 * kKiB, 4 * kKiB}};

  explicit Rig(unsigned device_id = 0) {
    sources.open_test_data = [](Vendor, GpuRuntime& runtime) { return dynamic_cast<PretendHip&>(runtime).test_data(); };
    stand_in::write_kfd_files(root, device_id);
  }

  [[nodiscard]] std::vector<CaseResult> run(const std::string& test) const {
    return run_test(test + ", timeout: 60s", *open_local_machine(sources));
  }

  /// What is wrong, now that the machine has been closed.
  std::string complaints() {
    const std::scoped_lock lock(kernel.mutex);
    std::string text = fmt::format("{}", fmt::join(kernel.violations, "; "));
    if (kernel.opens != 0 || !kernel.regions.empty() || !kernel.queues.empty()) {
      text += fmt::format("left: {} opens, {} regions, {} queues", kernel.opens, kernel.regions.size(),
                          kernel.queues.size());
    }
    return text;
  }

  template <class Read>
  auto peek(const Read& read) {
    const std::scoped_lock lock(kernel.mutex);
    return read(kernel);
  }
};

void require_validated(const std::vector<CaseResult>& results) {
  for (const auto& result : results) {
    CAPTURE(result.info.id, result.info.reason);
    REQUIRE(result.validated);
  }
}

}  // namespace

TEST_CASE("the driver runs DMA-Latte's variants on the engines that it names", "[stand-in]") {
  Rig rig;
  rig.kernel.minor_version = GENERATE(16U, 17U);
  const std::string how =
      ", size: 4K, iterations: 2, warmup: 1, prelaunch: [no, yes], multi_signal: [no, yes], sync: [atomic, fence, "
      "fence2]";
  const auto results = rig.run("pattern: ag, executor: [parallel, broadcast, b2b]" + how);
  require_validated(results);
  require_validated(rig.run("pattern: aa, executor: [swap, b2b]" + how));
  const bool assumed = rig.kernel.minor_version < 17 || XFERLAB_HSAKMT_CHOOSES_ENGINES == 0;
  CHECK(results[0].mechanism ==
        fmt::format("sdma: 12 queues on {}engines 3 4 5 6; atomic signals", assumed ? "assumed " : ""));
  CHECK(rig.peek([](auto& kernel) { return kernel.copying_engines; }) ==
        std::set<std::uint32_t>{1, 3, 4, 5});  // 1 fills and checks
  CHECK(rig.complaints().empty());
}

TEST_CASE("the driver survives many wraps, and back-pressure from a small ring", "[stand-in]") {
  Rig rig;
  require_validated(
      rig.run("pattern: ag, algorithm: ring, size: 256, executor: b2b, prelaunch: [no, yes], iterations: 500"));
  std::string many = "0";
  for (int i = 1; i < 400; ++i) many += fmt::format(", {}", i);
  const std::string test = "size: 33, executor: b2b, iterations: 5, warmup: 0, transfers: [{each: {i: [" + many +
                           "]}, from: host0, to: host0, by: gpu1}]";
  require_validated(rig.run(test));
  CHECK_CONTAINS(rig.run(test + ", prelaunch: true").at(0).info.reason, "more behind its gate than fits");
  for (std::uint32_t seed = 1; seed <= 20; ++seed)
    require_validated(rig.run(random_description(seed, {{"gpu0", "gpu1", "gpu3"}, {"sdma"}, true}).test));
  CHECK(rig.peek([](auto& kernel) { return kernel.wraps; }) > 200);
  CHECK(rig.complaints().empty());
}

TEST_CASE("issuers write the driver's rings in uncached VRAM, on even engines only", "[stand-in]") {
  /// The local machine, with host threads in place of HIP's kernel.
  struct WithThreads final : Machine {
    explicit WithThreads(Machine& real) : local(&real), machine(real.topology()) {
      driver->use_gpus({129, 130, 131, 132});
      for (auto& info : machine.gpus) info.engines[engine_named("sdma")].issued_by_gpu = true;
    }
    [[nodiscard]] const Topology& topology() const override { return machine; }
    Memory& memory() override { return local->memory(); }
    Clock& clock() override { return local->clock(); }
    Engine& engine(EngineKind /*kind*/) override { return sdma; }

    Machine* local;
    Topology machine;
    std::unique_ptr<KfdDriver> driver = open_driver();
    ThreadPuts puts{[this](Device device, Bytes bytes) { return driver->allocate_uncached(device, bytes); }};
    SdmaEngine sdma{*driver, &puts, local->clock(), machine};
  };
  Rig rig;
  const auto local = open_local_machine(rig.sources);
  const std::string test =
      "issuer: gpu, size: 4K, depth: 4, channels: 2, min_chunk: 1K, iterations: 2, warmup: 0, timeout: 60s, transfers: "
      "[{from: gpu0, to: gpu1}]";
  CHECK_CONTAINS(run_test(test, *local).at(0).info.reason, "needs HIP for issuer gpu");
  WithThreads machine(*local);
  const auto results = run_test(test, machine);
  require_validated(results);
  CHECK_CONTAINS(results[0].mechanism, "engine 4;");  // the driver recommends 5
  CHECK(rig.peek([](auto& kernel) { return kernel.violations.empty(); }));
}

TEST_CASE("each hsakmt call may fail in turn: a clear error, nothing leaked, no hang", "[stand-in]") {
  const unsigned version = GENERATE(16U, 17U);
  std::set<std::string> tried;
  for (std::uint64_t call = 1;; ++call) {
    Rig rig;
    rig.kernel.minor_version = version;
    rig.kernel.failing_call = call;
    const CaseInfo info = rig.run("size: 1K, iterations: 1, warmup: 0, prelaunch: true, phases: " +
                                  std::string(call > 30 ? "true" : "false") + ", transfers: [{from: gpu0, to: host0}]")
                              .at(0)
                              .info;
    const std::string failed = rig.kernel.failed_call;
    if (failed.empty() && call > 30) break;
    if (failed.empty()) continue;
    tried.insert(failed);
    CAPTURE(call, failed, info.reason, rig.complaints());
    CHECK(rig.peek([](auto& kernel) { return kernel.violations.empty(); }));
    // What the driver refuses to take back stays with it, and so does all that a queue left running may touch.
    const bool keeps = failed == "hsaKmtDestroyQueue" || failed == "hsaKmtFreeMemory" || failed == "hsaKmtCloseKFD";
    const bool teardown = keeps || failed == "hsaKmtUnmapMemoryToGPU" || failed == "hsaKmtReleaseSystemProperties";
    if (!keeps) CHECK(rig.complaints().empty());
    if (!teardown) CHECK(info.status == Status::error);
    if (info.status != Status::ok) CHECK_CONTAINS(info.reason, failed + " failed");
  }
  CHECK(tried.size() == 14);
}

TEST_CASE("a hung engine gives a timeout with a dump of its ring, and its memory is left alone", "[stand-in]") {
  Rig rig;
  rig.kernel.hang_at_copy = 3;
  const auto machine = open_local_machine(rig.sources);
  const CaseInfo info =
      run_test("size: 1K, timeout: 1s, engine_id: 0, transfers: [{from: host0, to: host0, by: gpu2}]", *machine)
          .at(0)
          .info;
  CHECK(info.status == Status::timeout);
  CHECK_CONTAINS(info.reason, "pending: copy src=0x");
  CHECK(machine->stuck());
  CHECK(rig.complaints() == "left: 1 opens, 4 regions, 1 queues");
}

TEST_CASE("an interrupt with polls still armed opens them before anything is destroyed", "[stand-in]") {
  Rig rig;
  {
    const auto machine = open_local_machine(rig.sources);
    const PlannedCase planned =
        plan_one("pattern: ag, algorithm: ring, size: 1K, prelaunch: true, multi_signal: true", machine->topology());
    StopFlag stop = false;
    // The scheduler's first wait is for the queues to park, when all is submitted and no gate is open.
    struct Interrupting final : Machine, Clock {
      Machine* real = nullptr;
      StopFlag* flag = nullptr;
      [[nodiscard]] const Topology& topology() const override { return real->topology(); }
      Memory& memory() override { return real->memory(); }
      Clock& clock() override { return *this; }
      Engine& engine(EngineKind kind) override { return real->engine(kind); }
      Micros now() override { return real->clock().now(); }
      ScopedHandle watch(std::function<void()> /*check*/) override { return nullptr; }
      bool wait_until(const std::function<bool()>& done, Micros deadline) override {
        *flag = true;
        return real->clock().wait_until(done, deadline);
      }
    } interrupting;
    interrupting.real = machine.get();
    interrupting.flag = &stop;
    TestSession session(interrupting, planned.program(), std::chrono::seconds(60), stop);
    CHECK_THROWS_AS(session.run(), Interrupted);
    CHECK(rig.peek([](auto& kernel) { return kernel.passed_polls; }) == 0);
  }
  CHECK(rig.peek([](auto& kernel) { return kernel.passed_polls; }) == 12 + 8);
  CHECK(rig.complaints().empty());
}

TEST_CASE("an engine's last queue is left for other copies, and a full engine says what to do", "[stand-in]") {
  Rig rig;
  const auto reason = [&rig](int queues) {
    return rig
        .run(fmt::format(
            "size: 1K, engine_id: 1, iterations: 1, queues: {0}, blocks: {0}, transfers: [{{from: gpu0, to: gpu0}}]",
            queues))
        .at(0)
        .info.reason;
  };
  CHECK(reason(7).empty());
  CHECK_CONTAINS(reason(8), "more than the 7 that engine_id 1");
  const auto other_process = open_driver();
  other_process->use_gpus({129});
  auto taken = other_process->open_queue(gpu(0), 1, 4 * kKiB, Issuer::host);
  CHECK_CONTAINS(reason(7), "a full engine (an engine has 8 queues for all processes");
  other_process->share_with_hip();  // the machine above has released the topology
  rig.peek([](auto& kernel) { return kernel.topology_acquired = true; });
}

TEST_CASE("queues that come with a save area are kept between rounds, and counted as memory", "[stand-in]") {
  SKIP_UNLESS(XFERLAB_HSAKMT_CHOOSES_ENGINES != 0, "this hsakmt cannot name an engine");
  Rig rig;
  {
    const auto machine = open_local_machine(rig.sources);
    require_validated(run_test("pattern: ag, size: [1K, 2K, 4K], iterations: 2, rounds: 3, timeout: 60s", *machine));
    CHECK(rig.peek([](auto& kernel) { return kernel.next_queue - 1; }) == 12 + kGpus);  // and each GPU's for filling
    Topology small = machine->topology();
    CHECK(small.gpus[0].copy_engines.save_area_bytes / kMiB == 176);
    small.hosts[0].available_bytes = kGiB;
    CHECK_CONTAINS(plan_one("pattern: ag, size: 1K", small).info.reason, "the driver's queues need 2.1 GiB");
  }
  CHECK(rig.complaints().empty());
}

TEST_CASE("beside HIP, GPUs are numbered as HIP has them and its topology is left to it", "[stand-in]") {
  Rig rig;
  rig.kernel.opened_by_hip = true;
  rig.sources.open_runtime = [](Vendor) { return std::make_unique<PretendHip>(); };
  const auto results = rig.run("pattern: p2p, size: 1K, iterations: 2");
  require_validated(results);
  REQUIRE(results.size() == 2);
  CHECK_CONTAINS(results[0].mechanism, "engine 4;");
  CHECK_CONTAINS(results[1].mechanism, "engine 3;");
  CHECK(rig.kernel.topology_acquired);
  CHECK(rig.complaints().empty());
}

TEST_CASE("a GPU keeps the name of its PCI id unless HIP's is that of a chip", "[stand-in]") {
  for (const auto& names : {std::pair("AMD Radeon Graphics", "AMD Instinct MI300X"),
                            std::pair("AMD Instinct MI300X VF", "AMD Instinct MI300X VF")}) {
    Rig rig(0x74A1);
    rig.kernel.opened_by_hip = true;
    rig.sources.open_runtime = [&names](Vendor) { return std::make_unique<PretendHip>(names.first); };
    CHECK(open_local_machine(rig.sources)->topology().gpus.at(0).model == names.second);
  }
}

TEST_CASE("without HIP, the GPUs that its variables hide are left alone", "[stand-in]") {
  Rig rig;
  const auto addresses = [&rig](std::map<std::string, std::string> set) {
    rig.sources.variables = [&set](const char* name) {
      return set.contains(name) ? std::optional(set[name]) : std::nullopt;
    };
    const auto machine = open_local_machine(rig.sources);
    std::string text;
    for (const auto& info : machine->topology().gpus) text += info.pci_address[6];
    return text + machine->topology().unusable_gpus;
  };
  CHECK(addresses({}) == "1234");
  CHECK(addresses({{"CUDA_VISIBLE_DEVICES", "1"}, {"HIP_VISIBLE_DEVICES", ""}}) == "2");
  CHECK(
      addresses({{"ROCR_VISIBLE_DEVICES", "3,2,9,0"}, {"HIP_VISIBLE_DEVICES", "1,0"}, {"CUDA_VISIBLE_DEVICES", "0"}}) ==
      "34");
  CHECK(addresses({{"HIP_VISIBLE_DEVICES", "-1"}}) == "AMD: no HIP; HIP_VISIBLE_DEVICES=-1 hides every GPU");
}

TEST_CASE("pageable memory goes by dma where sdma is the default", "[stand-in]") {
  Rig rig;
  rig.sources.open_runtime = [](Vendor) { return std::make_unique<PretendHip>(); };
  const auto machine = open_local_machine(rig.sources);
  const PlannedRun run =
      plan_run(read_description(make_source("a.cfg", "1 1 (C0->D0->G0)\n1 1 (H0->D0->G0)\n"), machine->topology()),
               machine->topology());
  CHECK(run.cases.at(0).info.engine == "sdma");
  CHECK(run.cases.at(1).info.engine == "dma");
  CHECK(run.cases[1].info.status != Status::unsupported);
}

TEST_CASE("unasked, the selftest sends nothing that an engine may not know", "[stand-in]") {
  Rig rig;
  const auto machine = open_local_machine(rig.sources);
  std::string sent;
  for (const auto& planned : plan_run(describe_file("selftest"), machine->topology()).cases) {
    if (planned.info.test == "questions" && planned.info.status == Status::ok) sent += planned.info.variant + " ";
  }
  CHECK(sent == "control read-pointer ");
}

TEST_CASE("the selftest tries plain packets and peers before those that a chip may lack", "[stand-in]") {
  Rig rig;
  std::set<std::string> before;
  for (const auto& planned : plan_run(describe_file("selftest"), open_local_machine(rig.sources)->topology()).cases) {
    if (planned.info.executor == "broadcast" || planned.info.executor == "swap") break;
    before.insert(planned.info.variant);
  }
  for (const char* plain : {"push", "pull", "atomic", "poll", "upload", "fill", "trap"}) CHECK(before.contains(plain));
}

TEST_CASE("the selftest tells the answers that an engine gives", "[stand-in]") {
  Rig rig;
  rig.kernel.allow_parked_destroy = true;
  Description description = describe_file("selftest");
  apply_overrides(description, {"iterations=3", "timeout=5s", "may_hang=true"});
  const auto machine = open_local_machine(rig.sources);
  const StopFlag stop = false;
  std::string failures;
  for (const auto& result : Runner(*machine, stop).run(plan_run(description, machine->topology()).cases)) {
    // Whether the engine is seen to fall through its poll depends on its running within the settling time.
    if (result.info.variant == "poll-retries" && !result.validated)
      CHECK_CONTAINS(result.info.reason, "ran before its gate was opened");
    if (result.info.variant != "poll-retries" && !result.validated)
      failures += result.info.variant + " " + name_of(result.info.status) + ". ";
  }
  CHECK(failures == "wide-signals timeout. fused error. ");
  CHECK(rig.peek([](auto& kernel) { return kernel.violations; }).at(0) == "illegal header 0x30100508");
  rig.peek(
      [](auto& kernel) { return std::erase_if(kernel.queues, [](const auto& queue) { return queue.second.hung; }); });
}

}  // namespace xferlab::testing
