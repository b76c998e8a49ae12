#include <cmath>

#include "analysis/statistics.hpp"
#include "machine/boards.hpp"
#include "machine/kfd_gpus.hpp"
#include "machine/open_machine.hpp"
#include "machine/sim/simulated_machine.hpp"
#include "measure/rounds/round.hpp"
#include "support/random_description.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

std::unique_ptr<Machine> machine_from(const std::string& keys) {
  Scratch scratch;
  return open_machine(scratch.write("machine.yaml", "{base: mi300x, " + keys + "}"));
}

CaseResult run_on(const std::string& keys, const std::string& test) {
  return run_test(test, *machine_from(keys)).at(0);
}
double time_of(const CaseResult& result) { return summarise(result).value_or(Summary{}).time_us; }

// Round figures, so that times can be worked out by hand. 50 GB/s is 20 us for a million bytes.
constexpr const char* kRoundModel =
    "model: {xgmi_gb_per_s: 50, xgmi_duplex_gb_per_s: 40, engine_gb_per_s: 100, broadcast_load: 4, packet_us: 0.1, "
    "doorbell_us: 0.5,"
    "fetch_us: 2, poll_us: 1, issue_us: 0.25, latency_us: 3, signal_us: 4, host_line_us: 0.05}";

}  // namespace

TEST_CASE("simulated times are the sums of the model's costs") {
  const auto time = [](const std::string& test) {
    return time_of(run_on(kRoundModel, "size: 1000000, iterations: 2, warmup: 0, " + test));
  };
  const std::string one = "transfers: [{from: gpu0, to: gpu1}]";
  const double fixed = 2 * 0.1 + 0.5 + 2 + 0.25 + 3 + 4 + 0.05;
  CHECK(time(one) == Approx(fixed + 20));
  CHECK(time("prelaunch: true, " + one) == Approx(0.05 + 1 + 0.25 + 20 + 3 + 4 + 0.05));
  CHECK(time("sync: fence2, " + one) == Approx(fixed + 20 + 0.1 + 4));
  CHECK(time("executor: b2b, transfers: [{from: gpu0, to: [gpu1, gpu2]}]") == Approx(fixed + 0.1 + 0.25 + 40));
  CHECK(time("executor: broadcast, transfers: [{from: gpu0, to: [gpu1, gpu2]}]") == Approx(fixed + 40));
  CHECK(time("transfers: [{exchange: [gpu0, gpu1]}]") == Approx(fixed + 40));
  CHECK(time("prelaunch: true, transfers: [{from: gpu0, to: gpu1}, {from: gpu1, to: gpu0}]") ==
        Approx(0.05 + 1 + 0.25 + 25 + 3 + 4 + 2 * 0.05));
  CHECK(time("prelaunch: true, transfers: [{from: gpu0, to: [gpu1, gpu1]}]") ==
        Approx(0.05 + 1 + 0.25 + 40 + 3 + 4 + 2 * 0.05));
}

TEST_CASE("phases recover the model's costs from timestamps") {
  const Phases phases =
      run_on(kRoundModel, "size: 1000000, phases: true, transfers: [{from: gpu0, to: gpu1}]").phases.value_or(Phases{});
  CHECK(phases.control_us == Approx(0.7));
  CHECK(phases.build_us == Approx(0.2));
  CHECK(phases.schedule_us == Approx(2).margin(0.03));
  CHECK(phases.copy_us == Approx(23.25).margin(0.03));
  CHECK(phases.sync_us == Approx(4).margin(0.03));
  CHECK_CONTAINS(run_on("", "pattern: ag, phases: true").info.reason, "one queue");
}

TEST_CASE("faults are caught with real bytes and with intervals, and name both GPUs") {
  for (const std::string bytes : {"real_bytes: 1G", "real_bytes: 0"}) {
    for (const std::string executor : {"parallel", "broadcast", "b2b"}) {
      const auto verdict = [&](const std::string& fault) {
        const CaseInfo info = run_on(bytes + ", faults: [{from: gpu2, to: gpu5, " + fault + "}]",
                                     "pattern: ag, size: 8K, warmup: 2, iterations: 4, executor: " + executor)
                                  .info;
        return name_of(info.status) + ": " + info.reason;
      };
      CAPTURE(bytes, executor);
      CHECK(verdict("kind: drop, after: 6") == "ok: ");
      CHECK_CONTAINS(verdict("kind: drop, after: 5"),
                     "invalid: transfer 't16' (gpu2 -> gpu5) did not deliver its data: 1024 bytes");
      CHECK_CONTAINS(
          verdict("kind: corrupt"),
          "(gpu2 -> gpu5) delivered wrong data: 1 byte wrong in buffer 'out5' on gpu5, the first at offset 2560");
      const std::string hung = verdict("kind: hang, after: 3");
      CHECK(hung.starts_with("timeout: queue"));
      CHECK_CONTAINS(
          hung, executor == "broadcast" ? "gpu5" : "it stopped at transfer 't16' (gpu2 -> gpu5); ring of 65536 bytes");
    }
  }
}

TEST_CASE("a slow link is slow in its own direction only, and the machine goes on after a hang") {
  const auto machine =
      machine_from("faults: [{from: gpu1, to: gpu0, kind: slow, factor: 0.5}, {from: gpu0, to: gpu2, kind: hang}]");
  const auto results = run_test("pattern: p2p, ranks: 3, size: 1G, iterations: 1, warmup: 0", *machine);
  CHECK(results.at(1).info.status == Status::timeout);
  CHECK(time_of(results.at(2)) / time_of(results.at(0)) == Approx(2).epsilon(0.001));
  CHECK(time_of(results.at(3)) == Approx(time_of(results.at(0))));
}

TEST_CASE("noise is drawn at its own level, and repeats with the seed") {
  const std::string test = "size: 256M, warmup: 0, iterations: 20, rounds: 20, transfers: [{from: gpu0, to: gpu1}]";
  const auto spread = [](const std::vector<double>& values) {
    return (quantile(values, 0.8413) - quantile(values, 0.1587)) / 2 / median(values);
  };
  const CaseResult samples = run_on("seed: 1, noise: {sample: 0.03}", test);
  std::vector<double> all;
  for (const auto& round : samples.rounds) all.insert(all.end(), round.samples_us.begin(), round.samples_us.end());
  CHECK(spread(all) == Approx(0.03).epsilon(0.2));
  CHECK(time_of(run_on("seed: 1, noise: {sample: 0.03}", test)) == time_of(samples));
  CHECK(time_of(run_on("seed: 2, noise: {sample: 0.03}", test)) != time_of(samples));

  const CaseResult rounds = run_on("seed: 1, noise: {round: 0.03}", test);
  CHECK(spread(rounds.rounds[0].samples_us) < 1e-6);
  CHECK(rounds.rounds[0].samples_us[0] != rounds.rounds[1].samples_us[0]);
  const CaseResult process = run_on("seed: 1, noise: {process: 0.03}", test);
  CHECK(process.rounds[0].samples_us[0] == Approx(process.rounds[9].samples_us[0]));
  CHECK(time_of(process) != Approx(time_of(run_on("", test))));
}

TEST_CASE("random descriptions are validated on simulated rings that are too small for them") {
  for (const Bytes real_bytes : {kGiB, Bytes{0}}) {
    const Board& mi300x = *hardware().find_board("mi300x");
    Simulation simulation{board_model(mi300x).costs, {}, {0.3, 0.3, 0}, 7, {}, real_bytes};
    const auto machine = sim::simulate(kfd_machine(board_topology(mi300x)), simulation, {128, 128});
    const auto roomy = sim::simulate(kfd_machine(board_topology(mi300x)), simulation, {128, kMiB});
    for (std::uint32_t seed = 1; seed <= 150; ++seed) {
      const RandomDescription random = random_description(seed, {{"gpu0", "gpu1", "gpu2"}, {"sdma"}, true});
      const bool gated = random.test.find("prelaunch: 1") != std::string::npos;
      const CaseInfo info = run_test(random.test, gated ? *roomy : *machine).at(0).info;
      CAPTURE(seed, random.test, info.reason);
      REQUIRE(info.status == Status::ok);
    }
  }
}

TEST_CASE("the simulation shows a missing barrier or wait") {
  const auto machine = open_machine("mi300x");
  const StopFlag stop = false;
  for (const std::string executor : {"b2b", "parallel"}) {
    const PlannedCase planned =
        plan_one("size: 1K, executor: " + executor +
                     ", buffers: {b: gpu0}, transfers: [{name: in, from: gpu0, to: b}, {from: b, to: gpu1, after: in}]",
                 machine->topology());
    CHECK_NOTHROW(run_round(*machine, planned.program(), planned.settings, 1, stop));
    Program broken = planned.program();
    CHECK(std::erase_if(broken.queues.back().commands, [](const Command& command) {
            return command.op == Op::barrier || command.op == Op::wait;
          }) == 1);
    --broken.submissions.back().last;
    CHECK_THROWS_AS(run_round(*machine, broken, planned.settings, 1, stop), WrongData);
  }
}

TEST_CASE("bad machine files are refused with their cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"nois: {}", "did you mean 'noise'?"},
      {"noise: {sample: 3}", "out of range"},
      {"faults: [{kind: slow}]", "needs 'factor'"},
      {"faults: [{kind: drop, factor: 1}]", "only a slow link"},
      {"faults: [{kind: drop, to: gpu8}]", "mi300x has no gpu8"},
      {"model: {xgmi_gb_per_s: 0}", "out of range"},
      {"version: 2", "format version 2"}};
  for (const auto& entry : cases) CHECK_CONTAINS(error_of([&] { machine_from(entry.first); }), entry.second);
}

}  // namespace xferlab::testing
