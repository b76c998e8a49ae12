#include <random>

#include "support/tampered_machine.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

constexpr const char* kFewRuns = "rounds: 1, warmup: 0, iterations: 2, timeout: 60s";

void check_wrong_shapes(const std::string& engine, const std::string& place) {
  const auto verdict = [&](const std::function<void(Shape&)>& change) {
    TamperedMachine machine(local_machine(), engine_named(engine), 2, [&change](Program& plan) {
      Command& copy = first_move(plan, 0);
      Shape shape = *copy.shape;
      change(shape);
      copy.bytes = shape.bytes();
      copy.shape = std::make_shared<const Shape>(shape);
    });
    const CaseInfo info =
        run_test(fmt::format("engine: {0}, size: 24, rows: {{count: 50, from_pitch: 64, to_pitch: 40}}, {1}, "
                             "transfers: [{{from: {2}, to: {2}}}]",
                             engine, kFewRuns, place),
                 machine)
            .at(0)
            .info;
    return name_of(info.status) + ": " + info.reason;
  };
  CHECK(verdict([](Shape&) {}) == "ok: ");
  CHECK_CONTAINS(verdict([](Shape& shape) { ++shape.rows.count; }), "guard bytes were overwritten");
  CHECK_CONTAINS(verdict([](Shape& shape) { --shape.rows.count; }), "the first at offset 1960");
  CHECK_CONTAINS(verdict([](Shape& shape) { shape.rows.from_pitch -= 4; }), "delivered wrong data");
  CHECK_CONTAINS(verdict([](Shape& shape) { shape.rows.to_pitch -= 4; }), "delivered wrong data");
  CHECK_CONTAINS(verdict([](Shape& shape) { ++shape.width; }), "bytes that no transfer writes were changed");
}

/// Each is packed into a buffer and spread out again, so that its data change their pitch twice.
void check_random_shapes(const std::string& engine, const std::string& from, const std::string& to) {
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same shapes each time
  for (int turn = 0; turn < 24; ++turn) {
    const Bytes unit = std::array<Bytes, 3>{1, 4, 16}.at(random() % 3);
    const Bytes width = turn % 2 == 0 ? 1 + random() % 3000 : unit * (1 + random() % 8);
    const Bytes rows = 2 + random() % 300;
    const Bytes planes = 1 + random() % 3;
    const auto pitches = [&](const char* key) {
      const Bytes pitch = round_up(width, unit) + unit * (random() % 9);
      return fmt::format("rows: {{count: {1}, {0}: {2}}}, planes: {{count: {3}, {0}: {4}}}", key, rows, pitch, planes,
                         pitch * (rows + random() % 2));
    };
    const std::string in = pitches("from_pitch");
    const std::string out = pitches("to_pitch");
    const std::string test = fmt::format(
        "engine: {0}, size: {1}, {2}, from_offset: {3}, to_offset: {3}, buffers: {{b: {{at: {4}, size: {5}}}}}, "
        "transfers: [{{name: in, from: {6}, to: b, {7}}}, {{from: b, to: {6}, after: in, {8}}}]",
        engine, width, kFewRuns, turn % 3 * 5, to, width * rows * planes + 16, from, in, out);
    CAPTURE(test);
    const CaseResult result = run_test(test, local_machine()).at(0);
    CHECK(result.info.reason.empty());
    CHECK(result.validated);
  }
}

}  // namespace

TEST_CASE("a row too many or too few, a wrong pitch and a byte between rows are caught") {
  check_wrong_shapes("cpu", "host0");
}

TEST_CASE("random shapes validate on the host") { check_random_shapes("cpu", "host0", "host0"); }

TEST_CASE("wrong shapes are caught in GPU memory, and random ones validate there", "[gpu][rows]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (const char* engine : {"dma", "kernel", "tdm"}) {
    check_wrong_shapes(engine, "gpu0");
    check_random_shapes(engine, "gpu0", "gpu0");
    check_random_shapes(engine, "host0", "gpu0");
  }
}

}  // namespace xferlab::testing
