// Descriptions on a caller's buffers, on the stand-in for HIP.

#include "stand_in/hip/bind_rig.hpp"

namespace xferlab::testing {
namespace {

constexpr const char* kBoundRelay =
    "size: 4K, buffers: {a: gpu0, b: host0, c: gpu1}, transfers: [{name: down, from: a, to: b}, "
    "{from: b, to: c, after: down}]";
constexpr const char* kBoundCopy = "size: 4K, buffers: {a: gpu0, b: gpu0}, transfers: [{from: a, to: b}]";

}  // namespace

TEST_CASE("a bound plan goes in the order of its caller's streams, and does not block", "[stand-in]") {
  const std::string method = GENERATE("prelaunch: false", "prelaunch: true", "prelaunch: true, multi_signal: true");
  BindRig rig;
  const auto first = rig.add("a", 0, 4096);
  SECTION("by the runtime, through a buffer of its own") {
    rig.buffers["b"] = std::nullopt;
    const auto last = rig.add("c", 1, 4096);
    check_stream_order(rig, rig.bind(method + ", engine: dma, " + kBoundRelay), first, last);
  }
  SECTION("by a kernel, or a graph of copies") {
    const auto last = rig.add("b", 0, 4096);
    for (const char* engine : {", engine: kernel, ", ", engine: dma, graph: true, "})
      check_stream_order(rig, rig.bind(method + engine + kBoundCopy), first, last);
  }
}

TEST_CASE("a bound plan's launches never overlap, and its end waits for them", "[stand-in]") {
  BindRig rig;
  const auto from = rig.add("a", 0, 4096);
  const auto to = rig.add("b", 0, 4096);
  std::optional plan = rig.bind(std::string("engine: dma, ") + kBoundCopy);
  std::atomic<bool> released = false;
  auto* const held = rig.stream(0);
  rig.enqueue(held, [&released] { return released.load(); });
  plan->launch({held});
  const api::Receipt later = plan->launch({.stream = rig.stream(0), .max_blocks = 0, .receipt = true});
  bool was_early = true;
  std::jthread releaser([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    was_early = later.done();
    released = true;
  });
  plan.reset();
  CHECK(std::ranges::equal(from, to));
  releaser.join();
  CHECK(!was_early);
}

TEST_CASE("a bound collective starts only its own GPUs, follows the stream of each, and keeps the current one",
          "[stand-in]") {
  BindRig rig;
  std::vector<std::span<std::uint8_t>> ins;
  std::vector<std::span<std::uint8_t>> outs;
  for (const int rank : {0, 1}) {
    ins.push_back(rig.add(fmt::format("in{}", rank), rank + 1, 1024));
    outs.push_back(rig.add(fmt::format("out{}", rank), rank + 1, 2048));
  }
  stand_in::Hip::current() = 3;
  const std::array streams{rig.stream(1), rig.stream(2)};
  {
    const auto plan = rig.bind("pattern: all-gather, ranks: [gpu1, gpu2], size: 2K, engine: dma");
    rig.enqueue(streams[1], [&ins, tries = 0]() mutable {
      if (++tries == 50) std::ranges::fill(ins[1], 7);
      return tries == 50;
    });
    plan.launch({.stream_on = [&streams](unsigned gpu) -> void* { return streams.at(gpu - 1); }});
    CHECK(hipStreamSynchronize(streams[1]) == hipSuccess);
    CHECK(std::ranges::equal(outs[1].first(1024), ins[0]));
    CHECK(std::ranges::count(outs[0].last(1024), 7) == 1024);
  }
  CHECK(stand_in::Hip::current() == 3);
  CHECK(rig.hip.allocating_gpus == std::set{1, 2});
  CHECK(rig.hip.direct_copies == std::set<std::pair<int, int>>{{1, 2}, {2, 1}});
}

TEST_CASE("a bound plan that the host must drive blocks, after its stream", "[stand-in]") {
  const std::string engine = GENERATE("dma", "staged");
  BindRig rig;
  const auto from = rig.add("a", 0, 64 * kKiB);
  const auto to = rig.add("b", BindRig::kPageable, 64 * kKiB);
  const auto plan =
      rig.bind("size: 64K, buffers: {a: gpu0, b: 'host0:pageable'}, transfers: [{from: a, to: b}], engine: " + engine);
  CHECK(plan.blocks());
  auto* const stream = rig.stream(0);
  for (const std::uint8_t value : {std::uint8_t{1}, std::uint8_t{2}}) {
    rig.enqueue(stream, [from, value, tries = 0]() mutable {
      if (++tries == 50) std::ranges::fill(from, value);
      return tries == 50;
    });
    plan.launch({stream});
    CHECK(std::ranges::count(to, value) == std::ssize(to));
  }
}

TEST_CASE("the host drives a bound plan whose kernel waits beside other streams", "[stand-in]") {
  BindRig rig;
  const auto add_all = [&rig]<class Element>(Element /*type*/) {
    for (const char* name : {"in0", "in1", "out0", "out1"})
      rig.buffers[name] = api::view(reinterpret_cast<Element*>(rig.memory(0, 4096).data()), {1024});
  };
  const std::string ring = "pattern: all-reduce, algorithm: ring, ranks: 2@gpu0, size: 4K, engine: ";
  add_all(std::int32_t{});
  CHECK_CONTAINS(error_of<api::Error>([&] { return rig.bind(ring + "dma"); }), "its array has another type");
  add_all(float{});
  CHECK(rig.bind(ring + "dma").blocks());
  CHECK(!rig.bind(ring + "kernel").blocks());
}

TEST_CASE("the library measures without changing its caller's GPU", "[stand-in]") {
  const BindRig rig;
  stand_in::Hip::current() = 2;
  const auto description =
      api::Description::parse("tests: [{size: 4K, rounds: 1, transfers: [{from: gpu0, to: gpu1}]}]");
  CHECK(api::Plan(description).run().rows().at(0).ok());
  CHECK(stand_in::Hip::current() == 2);
}

TEST_CASE("arrays in the wrong place, captures and caps that cannot be kept are refused", "[stand-in]") {
  BindRig rig;
  const auto refusal = [&rig](const std::string& test, const api::BindOptions& options = {}) {
    return error_of<api::Error>([&] { return rig.bind(test, options); });
  };
  rig.add("a", 1, 4096);
  rig.add("b", BindRig::kPageable, 4096);
  rig.add("c", 0, 4096);
  CHECK_CONTAINS(refusal(kBoundRelay), "buffer 'a' is on gpu0, but its array is on gpu1");
  rig.add("a", 0, 4096);
  CHECK_CONTAINS(refusal(kBoundRelay), "only the GPUs that an array is on, or that 'gpus' names: gpu0");
  rig.buffers["c"] = std::nullopt;
  CHECK_CONTAINS(refusal(kBoundRelay, {.gpus = {1}}), "'b' is pinned memory, but its array is pageable");
  rig.buffers.erase("c");
  CHECK_CONTAINS(refusal(kBoundCopy), "buffer 'b' is on gpu0, but its array is on the host");
  rig.add("b", 0, 4096);
  CHECK_CONTAINS(refusal(std::string("engine: kernel, ") + kBoundCopy, {.max_blocks = 0}), "max_blocks is 0");
  CHECK_CONTAINS(refusal("pattern: all-gather, ranks: 2@gpu0, engine: nccl"), "call that library itself");

  auto* const stream = rig.stream(0);
  const auto plan = rig.bind(kBoundCopy);
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal) == hipSuccess);
  CHECK_CONTAINS(error_of<api::Error>([&] { plan.launch({stream}); }), "cannot be captured");
  CHECK(stream->work.empty());
}

TEST_CASE("max_blocks caps a bound plan's kernel", "[stand-in]") {
  BindRig rig;
  rig.add("a", 0, 256 * kKiB);
  rig.add("b", 0, 256 * kKiB);
  const auto plan = rig.bind(
      "engine: kernel, size: 256, rows: {count: 512, from_pitch: 512}, transfers: [{from: a, to: b}], "
      "buffers: {a: {at: gpu0, size: 256K}, b: {at: gpu0, size: 256K}}",
      {.max_blocks = 1});
  for (const auto& [cap, blocks] : {std::pair<std::optional<unsigned>, std::size_t>{std::nullopt, 1}, {3, 3}}) {
    plan.launch({.stream = rig.stream(0), .max_blocks = cap, .receipt = true}).wait();
    CHECK(rig.hip.most_blocks == blocks);
  }
}

}  // namespace xferlab::testing
