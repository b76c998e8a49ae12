// The executor on a caller's buffers. This program links neither the planner nor anything that measures or reports.

#include <atomic>
#include <numeric>

#include "executor/engines/host_clock.hpp"
#include "executor/engines/numa.hpp"
#include "executor/executor.hpp"
#include "parser/keys.hpp"
#include "support/catch.hpp"

namespace xferlab::testing {
namespace {

constexpr Bytes kBytes = 5000;

class OwnBuffers final : public Workspace {
 public:
  explicit OwnBuffers(const Program& program)
      : data(program.buffers().size(), std::vector<std::uint8_t>(kBytes)), signals_(program.signals.size()) {}

  [[nodiscard]] Address address(const Span& span) const override { return address_of(&data[span.buffer][span.offset]); }
  [[nodiscard]] Address signal_address(SignalId signal) const override { return address_of(&signals_[signal]); }
  std::uint64_t read(SignalId signal) override { return std::atomic_ref(signals_[signal]).load(); }
  void write(SignalId signal, std::uint64_t value) override { std::atomic_ref(signals_[signal]).store(value); }

  std::vector<std::vector<std::uint8_t>> data;

 private:
  std::vector<std::uint64_t> signals_;
};

class OneHost final : public Platform {
 public:
  OneHost() {
    topology_.hosts.emplace_back().cores = 2;
    engines_ = offer_engines(topology_, {.numa = {&numa_}, .host_clock = &clock_, .clock = &clock_});
  }

  [[nodiscard]] const Topology& topology() const override { return topology_; }
  Clock& clock() override { return clock_; }
  Engine& engine(EngineKind kind) override { return *engines_.at(kind); }

 private:
  Numa numa_;
  HostClock clock_;
  Topology topology_;
  Engines engines_;
};

/// a to b, and then b to c.
Dispatch relay() {
  Schedule schedule{{}, {}, kBytes, {}};
  for (const char* name : {"a", "b", "c"}) schedule.buffers.push_back({name, {host(0)}, kBytes});
  for (const BufferId from : {0U, 1U}) {
    Transfer& transfer = schedule.transfers.emplace_back();
    transfer.from = {{from, 0}};
    transfer.to = {{from + 1, 0}};
    transfer.bytes = kBytes;
  }
  schedule.transfers[1].after = {0};
  CarrierChoice choice;
  choice.carrier.by = host(0);
  choice.carrier.engine = engine_named("cpu");
  choice.carrier.executor = ExecutorKind::parallel;
  choice.carrier.sync = SyncKind::fence;
  return {std::make_shared<const Schedule>(std::move(schedule)), {choice}, {0, 0}};
}

}  // namespace

TEST_CASE("the executor runs a program on its caller's buffers, as often as asked") {
  register_builtin_engines();
  OneHost platform;
  Settings settings = default_settings();
  settings.prelaunch = GENERATE(false, true);
  const Program program = make_program(relay(), settings, platform.topology()).program;
  auto buffers = std::make_shared<OwnBuffers>(program);
  const StopFlag stop = false;
  Session session(platform, program, [&buffers] { return buffers; }, settings.timeout, stop);
  for (std::uint8_t first = 1; first <= 3; ++first) {
    std::iota(buffers->data[0].begin(), buffers->data[0].end(), first);
    REQUIRE(buffers->data[2] != buffers->data[0]);
    session.run();
    CHECK(buffers->data[2] == buffers->data[0]);
  }
}

}  // namespace xferlab::testing
