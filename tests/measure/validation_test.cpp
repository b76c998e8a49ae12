#include "support/tampered_machine.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// Faults begin midway through the timed runs, when the destinations already hold right data.
void check_faults(EngineKind engine, const std::string& place) {
  const auto verdict = [&](std::string transfers, const std::function<void(Program&)>& tamper) {
    for (auto at = transfers.find('@'); at != std::string::npos; at = transfers.find('@'))
      transfers.replace(at, 1, place);
    TamperedMachine machine(local_machine(), engine, 4, tamper);
    const CaseResult result =
        run_test(fmt::format("engine: {}, size: 1000, warmup: 1, iterations: 4, buffers: {{b: {}}}, transfers: [{}]",
                             name_of(engine), place, transfers),
                 machine)
            .at(0);
    CHECK(result.validated == (result.info.status == Status::ok));
    CHECK(result.rounds.empty() == (result.info.status != Status::ok));
    return name_of(result.info.status) + ": " + result.info.reason;
  };
  const auto drop = [](Program& plan) { first_move(plan, 0).op = Op::barrier; };
  const std::string copy = "{name: c, from: @, to: b}";

  CHECK(verdict(copy, [](Program&) {}) == "ok: ");
  CHECK_CONTAINS(
      verdict(copy, drop),
      fmt::format("invalid: transfer 'c' ({0} -> {0}) did not deliver its data: 1000 bytes wrong in buffer 'b' on {0}, "
                  "the first at offset 0",
                  place));
  CHECK_CONTAINS(verdict(copy, drop), "in timed run 4 of 4");
  CHECK_CONTAINS(verdict(copy, [](Program& plan) { first_move(plan, 0).bytes -= 1; }),
                 "1 byte wrong in buffer 'b' on " + place + ", the first at offset 999");
  CHECK_CONTAINS(verdict(copy, [](Program& plan) { first_move(plan, 0).from[0].offset += 8; }), "delivered wrong data");
  CHECK_CONTAINS(verdict(copy, [](Program& plan) { first_move(plan, 0).bytes += 16; }), "guard bytes were overwritten");
  CHECK_CONTAINS(verdict("{exchange: [@, @]}", drop), "invalid");
  CHECK_CONTAINS(verdict("{exchange: [@, @]}", [](Program& plan) { first_move(plan, 0).op = Op::copy; }), "invalid");
  CHECK_CONTAINS(verdict("{to: @}", drop), "did not deliver");

  const auto forget_source = [](Program& plan) { first_move(plan, 0).from.pop_back(); };
  CHECK(verdict("{from: [@, @, @], to: @}, {from: [@, @]}", [](Program&) {}) == "ok: ");
  CHECK_CONTAINS(verdict("{from: [@, @, @], to: @}", forget_source), "delivered wrong data");
  CHECK_CONTAINS(verdict("{from: [@, @]}", forget_source), "did not read its sources");
  CHECK_CONTAINS(verdict("{from: @}", drop), "did not read its sources");
  CHECK_CONTAINS(
      verdict("{from: @, to: [@, @], executor: broadcast}", [](Program& plan) { first_move(plan, 0).to.pop_back(); }),
      "did not deliver");
}

}  // namespace

TEST_CASE("an engine that starts to drop, misplace or corrupt is caught, and the bytes are located") {
  check_faults(engine_named("cpu"), "host0");
}

TEST_CASE("the same faults are caught in GPU memory", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  check_faults(engine_named("kernel"), "gpu0");
}

TEST_CASE("a removed wait is caught") {
  const auto status = [](const std::function<void(Program&)>& tamper) {
    TamperedMachine machine(local_machine(), engine_named("cpu"), 2, tamper);
    return run_test(
               "size: 1K, warmup: 1, iterations: 2, timeout: 60s, buffers: {b: host0},"
               "transfers: [{name: in, from: host0, to: b}, {name: out, from: b, to: host0, after: in}]",
               machine)
        .at(0)
        .info;
  };
  CHECK(status([](Program&) {}).status == Status::ok);
  CHECK_CONTAINS(status([](Program& plan) { plan.queues[1].commands[0].op = Op::barrier; }).reason, "transfer 'out'");
}

}  // namespace xferlab::testing
