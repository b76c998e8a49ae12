#include "engine/gpu/kernel_program.hpp"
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

}  // namespace

TEST_CASE("blocks that wait for one another all fit on the GPU at once") {
  using Lanes = std::vector<unsigned>;
  const std::string local = "size: 64M, transfers: [{from: gpu0, to: gpu0}]";
  CHECK(shape_of(local).lanes == Lanes{2048});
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
    const auto workspace = machine->memory().allocate(plan);
    const std::array<QueueId, 1> queues{0};
    const KernelShape shape =
        choose_shape(plan, queues, {[](KernelPath /*path*/, unsigned /*threads*/) { return 64; }});
    const KernelMemory memory{[](std::span<const std::byte> /*bytes*/) { return Address{4096}; }, {}};
    return accesses_of(compile_program({plan, queues, *workspace, Micros(1)}, shape, memory), true);
  };
  using Texts = std::set<std::string>;
  CHECK(accesses("transfers: [{from: gpu0, to: gpu0}]") == Texts{"unroll 8, no hints"});
  CHECK(accesses("blocks: 64, transfers: [{from: gpu0, to: gpu0}]") == Texts{"unroll 4, no hints"});
  CHECK(accesses("transfers: [{from: [gpu0, gpu0], to: gpu0}]") == Texts{"unroll 4, streaming"});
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
