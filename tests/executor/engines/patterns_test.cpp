// Collectives are judged by their final contents, with no help from the validator.

#include <map>
#include <random>

#include "executor/scheduler/session.hpp"
#include "measure/rounds/test_session.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

constexpr std::size_t kChunk = 67;
constexpr std::size_t kFromOffset = 3;
constexpr std::size_t kToOffset = 5;

using Buffers = std::map<std::string, std::string>;

/// What the buffers must hold afterwards, from the definition of each pattern.
Buffers expected_outcome(Buffers buffers, const PlannedCase& planned, std::size_t ranks) {
  const Buffers start = buffers;
  const Pattern pattern = planned.settings.pattern;
  const bool in_place = planned.info.executor == "swap";
  const auto move = [&](std::size_t from, std::size_t from_chunk, std::size_t to, std::size_t to_chunk,
                        std::size_t bytes) {
    buffers.at((in_place ? "in" : "out") + std::to_string(to))
        .replace((in_place ? kFromOffset : kToOffset) + to_chunk * kChunk, bytes, start.at("in" + std::to_string(from)),
                 kFromOffset + from_chunk * kChunk, bytes);
  };
  const std::string pair = to_string(planned.info.column("pair"));
  for (std::size_t a = 0; a < ranks; ++a) {
    for (std::size_t b = 0; b < ranks; ++b) {
      if (a == b) continue;
      const bool paired = pair == fmt::format("{}-{}", a, b) || pair == fmt::format("{}-{}", b, a);
      if (pattern == Pattern::all_gather || (pattern == Pattern::gather && b == 1)) move(a, 0, b, a, kChunk);
      if (pattern == Pattern::all_to_all) move(a, b, b, a, kChunk);
      if (pattern == Pattern::scatter && a == 1) move(a, b, b, 0, kChunk);
      if ((pattern == Pattern::broadcast && a == 1) || (pattern == Pattern::ring && b == (a + 1) % ranks) || paired) {
        move(a, 0, b, 0, ranks * kChunk);
      }
    }
  }
  return buffers;
}

void run_and_compare(const PlannedCase& planned, std::size_t ranks) {
  const StopFlag stop = false;
  TestSession session(local_machine(), planned.program(), std::chrono::seconds(60), stop);
  const auto memory = [&](BufferId id) {
    return std::span(pointer_to<char>(session.idle_memory().address({id, 0})), planned.program().buffers()[id].bytes);
  };
  const auto snapshot = [&] {
    Buffers buffers;
    for (BufferId id = 0; id < planned.program().buffers().size(); ++id)
      buffers[planned.program().buffers()[id].name].assign(memory(id).begin(), memory(id).end());
    return buffers;
  };
  std::minstd_rand random(static_cast<unsigned>(ranks));
  for (BufferId id = 0; id < planned.program().buffers().size(); ++id) {
    for (char& byte : memory(id)) byte = static_cast<char>(random());
  }
  const Buffers expected = expected_outcome(snapshot(), planned, ranks);
  session.run();
  const bool right = snapshot() == expected;
  CHECK(right);
}

std::string every_combination(std::size_t ranks, const std::string& place) {
  return fmt::format(
      "pattern: [ag, aa, broadcast, gather, scatter, ring{}], bidirectional: true, root: 1, ranks: {}@{},"
      "size: {}, from_offset: {}, to_offset: {}, algorithm: [direct, ring], iterations: 2, warmup: 0,"
      "executor: [parallel, broadcast, swap, b2b], prelaunch: [no, yes], multi_signal: [no, yes]",
      ranks <= 3 ? ", p2p" : "", ranks, place, ranks * kChunk, kFromOffset, kToOffset);
}

bool can_express(const PlannedCase& planned, std::size_t ranks) {
  using enum Pattern;
  const Pattern pattern = planned.settings.pattern;
  const bool direct = planned.settings.algorithm == Algorithm::direct;
  if (!direct && (pattern == gather || pattern == scatter || pattern == p2p)) return false;
  if (planned.settings.executor.kind == ExecutorKind::swap) return direct && (pattern == all_to_all || pattern == p2p);
  if (planned.settings.executor.kind != ExecutorKind::broadcast) return true;
  return (pattern == all_gather || pattern == broadcast) && (direct || ranks == 2);
}

}  // namespace

TEST_CASE("every pattern gives the right bytes with every executor that can express it") {
  for (std::size_t ranks = 2; ranks <= 9; ++ranks) {
    for (const auto& planned : plan_test(every_combination(ranks, "host0"), local_machine().topology()).cases) {
      CAPTURE(ranks, planned.info.id, planned.info.reason);
      REQUIRE(planned.info.status == (can_express(planned, ranks) ? Status::ok : Status::unsupported));
      if (planned.info.status == Status::ok) run_and_compare(planned, ranks);
    }
  }
}

TEST_CASE("copies and sums too large for the caches are right at any alignment") {
  for (const auto* transfer :
       {"from: host0, to: host0, size: 17000001, from_offset: 3, to_offset: 9",
        "from: [host0, host0], to: [host0, host0], size: 17000004, to_offset: 4, executor: broadcast"}) {
    const CaseResult result =
        run_test(fmt::format("iterations: 1, warmup: 0, transfers: [{{{}}}]", transfer), local_machine()).at(0);
    CAPTURE(result.info.reason);
    CHECK(result.validated);
  }
}

TEST_CASE("every pattern is validated on the GPU engines", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (std::size_t ranks = 2; ranks <= 9; ++ranks) {
    for (const std::string engine : {"kernel", "dma"}) {
      const std::string test = every_combination(ranks, "gpu0") + ", engine: " + engine;
      const auto planned = plan_test(test, local_machine().topology()).cases;
      const auto results = run_test(test, local_machine());
      for (std::size_t i = 0; i < results.size(); ++i) {
        const CaseInfo& info = results[i].info;
        CAPTURE(ranks, engine, info.id, info.reason);
        const bool native = engine == "kernel" || info.executor == "parallel" || info.executor == "b2b";
        REQUIRE(info.status == (native && can_express(planned[i], ranks) ? Status::ok : Status::unsupported));
      }
    }
  }
}

}  // namespace xferlab::testing
