#include <cstring>
#include <random>

#include "executor/scheduler/session.hpp"
#include "machine/open_machine.hpp"
#include "measure/rounds/test_session.hpp"
#include "support/tampered_machine.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

// NOLINTBEGIN(bugprone-throwing-static-initialization)
const std::string kReductions = "pattern: [reduce, reduce-scatter, all-reduce], root: 1, ";
const std::string kEveryAlgorithm = "algorithm: [direct, one-shot, ring, hierarchical], ";
const std::string kEveryType = "dtype: [f32, f16, bf16], ";
const std::string kOneRun = "iterations: 1, warmup: 1, rounds: 1, ";
// NOLINTEND(bugprone-throwing-static-initialization)

/// Gives how many cases there were.
std::size_t require_valid(const std::string& test, Machine& machine) {
  const auto results = run_test(kOneRun + test, machine);
  for (const auto& result : results) {
    CAPTURE(test, result.info.id, result.info.reason);
    REQUIRE(result.validated);
  }
  return results.size();
}

/// Runs a case on numbers of the test's own, and compares the outputs with the definition of its pattern.
class OwnNumbers {
 public:
  explicit OwnNumbers(const PlannedCase& planned)
      : planned_(&planned),
        type_(planned.settings.dtype),
        session_(local_machine(), planned.program(), std::chrono::seconds(60), stop_) {}

  [[nodiscard]] std::size_t wrong_elements() {
    const Settings& settings = planned_->settings;
    const std::size_t ranks = planned_->info.ranks.value_or(0);
    std::vector<int> sums(planned_->info.size_bytes / element_bytes(type_));
    std::minstd_rand random(static_cast<unsigned>(ranks));
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const int value = 1 + static_cast<int>(random() % 25);
        const std::uint32_t bits = narrowed(type_, static_cast<float>(value));
        std::memcpy(element("in", rank, settings.from_offset, i), &bits, element_bytes(type_));
        sums[i] += value;
      }
    }
    session_.run();
    const bool scatters = settings.pattern == Pattern::reduce_scatter;
    const std::size_t count = sums.size() / (scatters ? ranks : 1);
    std::size_t wrong = 0;
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      if (settings.pattern == Pattern::reduce && rank != settings.root) continue;
      for (std::size_t i = 0; i < count; ++i) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, element("out", rank, settings.to_offset, i), element_bytes(type_));
        if (widened(type_, bits) != static_cast<float>(sums[(scatters ? rank * count : 0) + i])) ++wrong;
      }
    }
    return wrong;
  }

 private:
  std::byte* element(const std::string& side, std::size_t rank, Bytes start, std::size_t index) {
    const auto& buffers = planned_->program().buffers();
    const auto id =
        static_cast<BufferId>(std::ranges::find(buffers, side + std::to_string(rank), &Buffer::name) - buffers.begin());
    return pointer_to(session_.idle_memory().address({id, start + index * element_bytes(type_)}));
  }

  const PlannedCase* planned_;
  ElementType type_;
  StopFlag stop_ = false;
  TestSession session_;
};

Command& first_sum(Program& program) {
  for (Queue& queue : program.queues) {
    if (const auto found = std::ranges::find_if(queue.commands, &Command::sums); found != queue.commands.end())
      return *found;
  }
  throw RunError("the program has no sum");
}

}  // namespace

TEST_CASE("reductions give the sums that their patterns define") {
  for (std::size_t ranks = 2; ranks <= 9; ++ranks) {
    const std::string test = kReductions + kEveryAlgorithm + kEveryType +
                             fmt::format("ranks: {}@host0, size: {}, from_offset: 4, to_offset: 12, chunk_size: {}",
                                         ranks, ranks * 332, ranks % 2 == 0 ? "auto" : "100");
    for (const auto& planned : plan_test(test, local_machine().topology()).cases) {
      CAPTURE(ranks, planned.info.id, planned.info.reason);
      REQUIRE(planned.info.status == Status::ok);
      CHECK(OwnNumbers(planned).wrong_elements() == 0);
    }
  }
}

TEST_CASE("reductions of odd sizes are validated on the processor") {
  for (std::size_t ranks = 2; ranks <= 9; ++ranks) {
    const std::string own =
        fmt::format("ranks: {}@host0, size: [{}, 2999], workers: {}, hints: {}, executor: {}", ranks, ranks * 134,
                    1 + ranks % 3, ranks > 5 ? "streaming" : "none", ranks % 2 == 0 ? "auto" : "b2b");
    CHECK(require_valid(kReductions + kEveryAlgorithm + kEveryType + own, local_machine()) == 72);
  }
}

TEST_CASE("reductions are validated on simulated copy engines and kernels, with real bytes and described ones") {
  for (const auto& [board, engines] : {std::pair{"mi300x", "[sdma, kernel]"}, {"h100", "[dma, kernel]"}}) {
    const auto machine = open_machine(board);
    for (const auto* ranks : {"2", "3", "8", "[gpu0, gpu1, gpu2, gpu3, gpu4, gpu5, gpu6, gpu7, gpu0]"}) {
      require_valid(kReductions + kEveryAlgorithm +
                        fmt::format("dtype: bf16, size: [3001, 100000001], ranks: {}, engine: {}", ranks, engines),
                    *machine);
    }
    require_valid(kReductions + kEveryAlgorithm + "size: 3001, ranks: [4, 6, 7]", *machine);
    require_valid(
        kReductions + kEveryType + "size: 9001, chunk_size: 200, repeat: 2, ranks: 5, by: [source, destination]",
        *machine);
  }
}

TEST_CASE("reductions catch a contribution that an engine drops, doubles or misplaces") {
  using Tamper = std::function<void(Program&)>;
  const std::array<Tamper, 4> faults{
      [](Program& program) { first_sum(program).from.pop_back(); },
      [](Program& program) { first_sum(program).from.push_back(first_sum(program).from.front()); },
      [](Program& program) { first_sum(program).from.back() = first_sum(program).from.front(); },
      [](Program& program) { first_sum(program).from.back().offset += 4; }};
  const auto count_invalid = [&faults](const std::string& test) {
    std::size_t invalid = 0;
    for (const Tamper& fault : faults) {
      TamperedMachine machine(local_machine(), engine_named("cpu"), 1, fault);
      for (const auto& result : run_test(kOneRun + test, machine))
        invalid += result.info.status == Status::invalid ? 1U : 0U;
    }
    return invalid;
  };
  CHECK(count_invalid(kReductions + kEveryAlgorithm + kEveryType + "ranks: 5@host0, size: 1300") == 4 * 36);
  const std::string most =
      "pattern: reduce, algorithm: hierarchical, ranks: 256@host0, size: 256, dtype: bf16, executor: b2b";
  CHECK(require_valid(most, local_machine()) == 1);
  CHECK(count_invalid(most) == 4);
}

TEST_CASE("reductions may accumulate in place") {
  const std::string buffers =
      kEveryType +
      "size: 70004, workers: [1, 3], hints: [none, streaming], buffers: {a: {at: host0}, b: {at: host0}}, ";
  require_valid(buffers + "transfers: [{name: x, from: [a, b], to: a}, {from: [b, a, a], to: b, after: x}]",
                local_machine());
  require_valid(buffers + "transfers: [{from: [a, b], to: [a, b]}]", local_machine());
  CHECK_CONTAINS(run_test(buffers + "executor: parallel, transfers: [{from: [a, b], to: [a, b]}]", local_machine())
                     .at(0)
                     .info.reason,
                 "only in one command");
  CHECK_CONTAINS(
      error_of([] {
        plan_test("size: 64, buffers: {a: {at: host0, chunks: 2}}, transfers: [{from: [a, host0], to: a+4}]");
      }),
      "overlaps itself");
}

TEST_CASE("hierarchical copies and repeats are validated") {
  for (std::size_t ranks = 2; ranks <= 9; ++ranks) {
    require_valid(
        fmt::format("pattern: [ag, aa], algorithm: hierarchical, group_size: [auto, 1, 4], ranks: {}@host0, size: {}, "
                    "to_offset: 3",
                    ranks, ranks * 67),
        local_machine());
  }
  require_valid(
      "pattern: [ag, aa, broadcast, all-reduce], algorithm: [direct, ring], repeat: 3, blocks: [none, 2], "
      "ranks: 3@host0, size: 900, executor: [auto, b2b]",
      local_machine());
  require_valid("pattern: aa, executor: swap, repeat: 2, ranks: 3@host0, size: 900", local_machine());
}

TEST_CASE("reductions are validated on the GPU", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (const std::size_t ranks : {2U, 3U, 5U, 8U, 9U}) {
    require_valid(kReductions + kEveryAlgorithm + kEveryType +
                      fmt::format("engine: kernel, ranks: {}@gpu0, size: [{}, 1000001]", ranks, ranks * 1340),
                  local_machine());
  }
  require_valid(
      "pattern: all-reduce, engine: kernel, dtype: [f16, bf16], ranks: [2@gpu0, 3@gpu0, 6@gpu0], size: 600012, "
      "from_offset: [2, 4], to_offset: [0, 2, 6], prelaunch: [no, yes]",
      local_machine());
  require_valid(kEveryType +
                    "pattern: [reduce, reduce-scatter], engine: kernel, ranks: [2@gpu0, 5@gpu0, 16@gpu0], size: [400, "
                    "4000080], from_offset: [0, 12], to_offset: 4",
                local_machine());
  require_valid("pattern: all-reduce, engine: kernel, ranks: 17@gpu0, size: 1M, workers: [auto, 2], repeat: 2",
                local_machine());
  require_valid(kEveryType +
                    "engine: kernel, size: 1000004, buffers: {a: {at: gpu0}, b: {at: gpu0}}, transfers: [{from: [a, "
                    "b], to: [a, b]}]",
                local_machine());
}

TEST_CASE("reductions are staged on the GPU's copy engines", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  require_valid(kReductions + kEveryAlgorithm +
                    "engine: dma, dtype: bf16, ranks: [2@gpu0, 5@gpu0], size: 1000001, "
                    "chunk_size: [auto, 64K], prelaunch: [no, yes]",
                local_machine());
  require_valid("pattern: all-reduce, engine: dma, ranks: 8@gpu0, size: 256M", local_machine());
}

}  // namespace xferlab::testing
