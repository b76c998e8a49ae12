#include <numeric>

#include "executor/engines/gpu/kernel_program.hpp"
#include "machine/open_machine.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

KernelShape shape_of(const std::string& test) {
  const Program plan = plan_one("engine: kernel, " + test).program();
  std::vector<QueueId> queues;
  for (QueueId id = 0; id < plan.queues.size(); ++id) {
    if (plan.queues[id].engine == engine_named("kernel")) queues.push_back(id);
  }
  return choose_shape(plan, queues,
                      {[](KernelPath /*path*/, unsigned threads) { return 16 * kLargestBlock / threads; }});
}

struct CompiledKernel {
  KernelShape shape;
  KernelProgram program;
};

CompiledKernel compiled(const Program& plan, Machine& machine) {
  const auto workspace = machine.memory().allocate(plan);
  std::vector<QueueId> queues(plan.queues.size());
  std::iota(queues.begin(), queues.end(), 0);
  const KernelShape shape = choose_shape(plan, queues, {[](KernelPath /*path*/, unsigned /*threads*/) { return 64; }});
  const KernelMemory memory{[](std::span<const std::byte> /*bytes*/) { return Address{4096}; }, {}};
  return {shape, compile_program({plan, queues, *workspace, Micros(1)}, shape, memory)};
}

}  // namespace

TEST_CASE("blocks that wait for one another all fit on the GPU at once") {
  using Lanes = std::vector<unsigned>;
  const std::string local = "size: 64M, transfers: [{from: gpu0, to: gpu0}]";
  CHECK(shape_of(local).lanes == Lanes{16384});
  CHECK(shape_of("size: 2G, transfers: [{from: gpu0, to: gpu0}]").lanes == Lanes{524288});
  CHECK(shape_of("prelaunch: true, " + local).lanes == Lanes{64});
  CHECK(shape_of("workers: 16, " + local).threads == 1024);
  CHECK(shape_of("workers: 20, prelaunch: true, " + local).threads == 512);
  CHECK(shape_of("size: 1K, prelaunch: true, transfers: [{to: gpu0}, {to: gpu0, workers: 3}]").lanes == Lanes{1, 3});
  const std::string beside_dma = "prelaunch: true, transfers: [{from: gpu0, to: gpu0, engine: dma}, {to: gpu0";
  CHECK(shape_of(beside_dma + "}]").lanes == Lanes{32});
  CHECK_CONTAINS(error_of<Unsupported>([&] { shape_of(beside_dma + ", workers: 40}]"); }), "40 waiting blocks");
}

TEST_CASE("a kernel is labelled with the unrolling and the hints that its moves have") {
  const auto machine = open_machine("mi300x");
  const auto accesses = [&machine](const std::string& test) {
    const Program plan = plan_one("engine: kernel, size: 1M, unroll: 8, hints: none, " + test).program();
    return accesses_of(compiled(plan, *machine).program, true);
  };
  using Texts = std::set<std::string>;
  CHECK(accesses("transfers: [{from: gpu0, to: gpu0}]") == Texts{"unroll 8, no hints"});
  CHECK(accesses("from_offset: 1, transfers: [{from: gpu0, to: gpu0}]") == Texts{"unroll 4, no hints"});
  CHECK(accesses("blocks: 64, transfers: [{from: gpu0, to: gpu0}]") == Texts{"unroll 4, no hints"});
  CHECK(accesses("transfers: [{from: [gpu0, gpu0], to: gpu0}]") == Texts{"unroll 4, streaming"});
}

// Validation sees a store outside a span, but not a load.
TEST_CASE("a shifted copy loads and stores aligned vectors, all within its spans") {
  const auto machine = open_machine("mi300x");
  const auto plans = plan_test(
      "engine: kernel, size: [1, 16, 31, 32, 47, 65551], from_offset: [0, 1, 4, 15], to_offset: [0, 1, 15, 127],"
      "transfers: [{from: gpu0, to: gpu0}]",
      machine->topology());
  for (const auto& planned : plans.cases) {
    CAPTURE(planned.info.id);
    const KernelCommand copy = compiled(planned.program(), *machine).program.commands.front();
    REQUIRE(copy.width == kVectorBytes);
    REQUIRE(Bytes{copy.head} + copy.tail <= copy.bytes);
    const Bytes body = copy.bytes - copy.head - copy.tail;
    CHECK(body % kVectorBytes == 0);
    CHECK(copy.head + copy.tail < (copy.bytes < kKiB ? 62 : 174));
    if (body == 0) continue;
    CHECK((address_of(copy.to[0]) + copy.head) % kVectorBytes == 0);
    CHECK((address_of(copy.from[0]) + copy.head - copy.shift) % kVectorBytes == 0);
    CHECK(copy.head >= copy.shift);
    CHECK((copy.shift == 0 || copy.tail >= kVectorBytes - copy.shift));
  }
}

TEST_CASE("queues go one after another only if they are large moves of one kind, and nothing waits") {
  const auto machine = open_machine("mi300x");
  const auto lone = [&machine](const std::string& test) {
    const auto [shape, program] = compiled(plan_one("engine: kernel, " + test).program(), *machine);
    return as_lone_moves(program, shape).value_or(LoneMoves{}).op;
  };
  const std::string exchange = "pattern: all-to-all, ranks: 2@gpu0, ";
  CHECK(lone(exchange + "size: 128M, executor: parallel") == KernelOp::copy);
  CHECK(lone(exchange + "size: 128M, executor: swap") == KernelOp::two_way);
  CHECK(lone("pattern: reduce-scatter, ranks: 2@gpu0, size: 1M") == KernelOp::sum);
  CHECK(lone(exchange + "size: 1M, executor: parallel") == KernelOp::end);
  CHECK(lone(exchange + "size: 128M, executor: parallel, prelaunch: true") == KernelOp::end);
  CHECK(lone(exchange + "size: 128M, executor: parallel, workers: 4") == KernelOp::end);
  CHECK(lone("size: 32M, transfers: [{from: gpu0, to: gpu0}, {from: [gpu0, gpu0], to: gpu0}]") == KernelOp::end);
}

TEST_CASE("opposite copies over a host link go in step, if nothing could tell them apart") {
  const auto machine = open_machine("h100");
  const auto moves = [&machine](const std::string& keys, const std::string& down = "from: gpu0, to: host0") {
    const std::string test = fmt::format("engine: kernel, transfers: [{{from: host0, to: gpu0}}, {{{}}}], ", down);
    const auto plans = plan_test(test + keys, machine->topology());
    std::vector<std::uint32_t> times;  // of each two-way move
    for (const KernelCommand& command : compiled(plans.cases.at(0).program(), *machine).program.commands) {
      if (command.op != KernelOp::two_way) continue;
      CHECK(std::set{command.from[0], command.from[1], command.to[0], command.to[1]}.size() == 4);
      times.push_back(command.recopies + 1);
    }
    return times;
  };
  using Repeats = std::vector<std::uint32_t>;
  CHECK(moves("size: 4M") == Repeats{1});
  CHECK(moves("size: 4M, times: 3, prelaunch: true") == Repeats{1, 1, 1});
  CHECK(moves("size: 4M, times: 3, recopy: true") == Repeats{3});
  for (const auto* keys : {"size: 4K", "size: 4M, per_transfer: true", "size: 4M, workers: 8", "size: 4M, unroll: 8",
                           "size: 4M, from_offset: 1", "size: 4M, prelaunch: true, multi_signal: true"}) {
    CAPTURE(keys);
    CHECK(moves(keys).empty());
  }
  for (const auto* down : {"from: host0, to: gpu0", "from: gpu0, to: host0, size: 8M", "from: gpu0, to: gpu0",
                           "from: gpu0, to: host0, times: 2", "from: gpu0, to: host0, background: true"}) {
    CAPTURE(down);
    CHECK(moves("size: 4M", down).empty());
  }
}

TEST_CASE("recopy drops no barrier that may order another move") {
  const auto machine = open_machine("h100");
  const auto plans = plan_test(
      "engine: kernel, executor: b2b, size: 4M, recopy: true, transfers: ["
      "{from: host0, to: gpu0, group: 0}, {from: host0, to: gpu0, group: 0, times: 2},"
      "{from: gpu0, to: host0, group: 1}, {from: gpu0, to: host0, group: 1, times: 2}]",
      machine->topology());
  const auto commands = compiled(plans.cases.at(0).program(), *machine).program.commands;
  CHECK(std::ranges::count(commands, KernelOp::two_way, &KernelCommand::op) == 3);
  CHECK(std::ranges::none_of(commands, &KernelCommand::recopies));
}

TEST_CASE("a row says so where recopy does nothing, and AMD's GPUs refuse it") {
  const auto planned = [](const char* machine, const std::string& keys) {
    const std::string both =
        "engine: kernel, recopy: true, transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0}], ";
    return plan_test(both + keys, open_machine(machine)->topology()).cases.at(0).info;
  };
  const auto is_idle = [&planned](const char* keys) {
    const auto says_so = [](const std::string& note) { return note.starts_with("recopy does nothing"); };
    return std::ranges::any_of(texts_of(planned("h100", keys).notes), says_so);
  };
  CHECK_FALSE(is_idle("times: 2"));
  CHECK_FALSE(is_idle("times: 2, clock: gpu, multi_signal: true"));
  CHECK(is_idle("times: 1"));
  CHECK(is_idle("times: 2, size: 4K"));
  CHECK_CONTAINS(planned("h100", "times: 2, unroll: 8").reason, "no unroll or hints");
  CHECK_CONTAINS(planned("mi300x", "times: 2").reason, "has no recopy");
}

TEST_CASE("opposite copies in step arrive whole", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  SKIP_UNLESS(!local_machine().topology().gpus[0].is_amd(), "only NVIDIA's GPUs pair them");
  for (const auto& result :
       run_test("engine: kernel, size: [1M, 5000011], times: [1, 20], recopy: [no, yes], prelaunch: [no, yes],"
                "iterations: 2, warmup: 0, transfers: [{from: host0, to: gpu0}, {from: gpu0, to: host0}]",
                local_machine())) {
    CAPTURE(result.info.id, result.info.reason);
    CHECK(result.validated);
    CHECK_CONTAINS(result.mechanism, "both ways in step");
  }
}

TEST_CASE("a large copy whose stream signals its end arrives whole, however it is launched", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (const auto* work : {"size: 70000001, from_offset: [0, 1, 4], transfers: [{from: gpu0, to: gpu0}]",
                           "size: 128M, pattern: all-to-all, ranks: 2@gpu0, executor: [parallel, swap]"}) {
    for (const auto& result :
         run_test(fmt::format("engine: kernel, graph: [no, yes], clock: [host, gpu], iterations: 3, {}", work),
                  local_machine())) {
      CAPTURE(result.info.id, result.info.reason);
      CHECK(result.validated);
    }
  }
}

TEST_CASE("the GPU engines move large, odd and misaligned buffers in every direction", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  for (const auto* ends :
       {"from: host0, to: gpu0", "from: gpu0, to: host0", "from: gpu0, to: gpu0", "from: 'gpu0:managed', to: gpu0"}) {
    for (const auto& result :
         run_test(fmt::format("engine: [dma, kernel], size: [1, 15, 4097, 5000011], from_offset: [0, 1, 4],"
                              "to_offset: [0, 17], prelaunch: [no, yes], iterations: 2, warmup: 0,"
                              "transfers: [{{{}}}]",
                              ends),
                  local_machine())) {
      CAPTURE(ends, result.info.id, result.info.reason);
      const bool refused = result.info.from == "gpu0:managed" && result.info.engine == "dma" && result.info.prelaunch;
      CHECK(result.info.status == (refused ? Status::unsupported : Status::ok));
    }
  }
  CHECK(run_test("size: 1M, transfers: [{from: 'host0:pageable', to: gpu0, engine: dma}]", local_machine())
            .at(0)
            .validated);
}

TEST_CASE("offsets beyond 4 GiB are right on the GPU", "[gpu][large]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("kernel")), "no GPU");
  SKIP_UNLESS(local_machine().topology().gpus[0].available_bytes > 12 * kGiB, "the GPU is too small");
  CHECK(run_test("size: 5000000001, iterations: 1, warmup: 0, engine: kernel, transfers: [{from: gpu0, to: gpu0}]",
                 local_machine())
            .at(0)
            .validated);
}

TEST_CASE("a stream holds as many gated copies as the planner allows", "[gpu]") {
  SKIP_UNLESS(local_machine().topology().offers(engine_named("dma")), "no GPU");
  const auto gated = [](int copies) {
    std::string list = "0";
    for (int i = 1; i < copies; ++i) list += fmt::format(", {}", i);
    return run_test(
               "engine: dma, executor: b2b, prelaunch: true, size: 1K, iterations: 2, warmup: 0,"
               "transfers: [{each: {i: [" +
                   list + "]}, from: gpu0, to: gpu0}]",
               local_machine())
        .at(0)
        .info;
  };
  const CaseInfo most = gated(
      static_cast<int>(local_machine().topology().gpus[0].engines.at(engine_named("dma")).max_gated_commands) - 2);
  CAPTURE(most.reason);
  CHECK(most.status == Status::ok);
  CHECK_CONTAINS(gated(1100).reason, "commands behind a gate");
}

}  // namespace xferlab::testing
