// Filling and checking lists of extents: the kernels' own code on the stand-in, and the host's threads.

#include <random>

#include "machine/host_test_data.hpp"
#include "stand_in/hip/runtime.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// Extents of every kind, one after another with gaps.
std::vector<Extent> draw_extents(std::mt19937_64& draw, std::size_t count, Bytes widest) {
  std::vector<Extent> extents;
  for (Bytes at = 0; extents.size() < count; at = extents.back().end) {
    Content content{{{draw() | 1U, draw()}}};
    Stripes rows{at + draw() % 3, 1 + draw() % widest};
    content.inverted = draw() % 2 == 0;
    if (const auto kind = draw() % 8; kind == 0) {
      content.terms = {{kFillSeed, 0}};
    } else if (kind == 1) {
      content.numbers = exact_numbers(ElementType::f32, 3);
      content.terms = {{kFillSeed, 0}, {3, 4 * draw()}, {5, 4 * draw()}};
    } else if (kind < 4) {
      rows = {rows.begin, rows.width, 2 + draw() % 4, rows.width + 1 + draw() % 20};
      if (kind == 2) content.skip = {rows.pitch, draw() % rows.pitch, draw()};
    }
    extents.push_back(Extent::of(0, rows, std::move(content)));
  }
  return extents;
}

}  // namespace

TEST_CASE("a list of extents is filled byte for byte, and its first wrong byte is found", "[stand-in]") {
  const stand_in::Hip hip;
  std::string reason;
  const std::unique_ptr<GpuRuntime> runtime(xferlab_open_gpu_runtime(reason));
  const std::unique_ptr<GpuTestData> kernels(xferlab_open_gpu_test_data(*runtime));
  const bool on_gpu = GENERATE(true, false);
  // More than one table holds; and more than a tile, and than one of the host's threads takes.
  const auto [count, widest] = GENERATE(table<std::size_t, Bytes>({{20'000, 20}, {20, 500'000}}));
  std::mt19937_64 draw(count);
  const std::vector<Extent> extents = draw_extents(draw, count, widest);
  std::vector<std::byte> wanted(extents.back().end + 8);
  const Allocation allocation = runtime->place(gpu(1), wanted);
  const std::span memory(allocation.get(), wanted.size());
  std::vector<PlacedExtent> placed;
  for (const Extent& extent : extents) {
    placed.push_back({&extent, memory.data(), 2 * placed.size()});
    for (Bytes row = 0; row < extent.stripes().count; ++row) {
      const Stripes own = extent.stripes().row(row);
      render(extent.content.recipe(), own.begin, std::span(wanted).subspan(own.begin, own.width));
    }
  }
  const auto first_damage = [&] { return on_gpu ? kernels->first_damage(gpu(1), placed) : first_host_damage(placed); };

  on_gpu ? kernels->fill(gpu(1), placed) : fill_host(placed);
  REQUIRE(std::ranges::equal(memory, wanted));
  CHECK_FALSE(first_damage());
  CHECK(hip.data_launches <= 4);
  for (const std::size_t victim : {count - 1, count / 2, std::size_t{0}}) {
    const Extent& extent = extents[victim];
    const std::set<Bytes> spoilt{extent.begin + draw() % extent.stripes().width, extent.end - 1};
    for (const Bytes at : spoilt) memory[at] ^= std::byte{0x10};
    const ExtentDamage found = first_damage().value_or(ExtentDamage{1, {}});
    CHECK(found.extent == 2 * victim);
    CHECK(found.damage.first == *spoilt.begin());
    CHECK(found.damage.count == spoilt.size());
    CHECK(std::byte{found.damage.found} == memory[*spoilt.begin()]);
  }
}

TEST_CASE("many blocks take no more launches to fill and check than one", "[stand-in]") {
  stand_in::Hip hip;
  Scratch root;
  root.write("dev/kfd", "");
  const auto machine = open_local_machine(stand_in::hip_sources(root.path()));
  const auto launches = [&](int blocks) {
    hip.data_launches = 0;
    const std::string test = fmt::format("size: 33, blocks: {{count: {}, to: shuffled}}, ", blocks);
    CHECK(run_test(test + "rounds: 1, iterations: 2, warmup: 1, transfers: [{from: host0, to: gpu0}]", *machine)
              .at(0)
              .validated);
    return hip.data_launches;
  };
  CHECK(launches(2000) == launches(1));
}

TEST_CASE("pinned buffers pass on to other programs, but never to their own or while in use", "[stand-in]") {
  stand_in::Hip hip;
  Scratch root;
  root.write("dev/kfd", "");
  auto machine = open_local_machine(stand_in::hip_sources(root.path()));
  const auto upload = [&machine](const std::string& size) {
    return plan_one("transfers: [{from: host0, to: gpu0}], size: " + size, machine->topology()).program();
  };
  const auto pins_anew = [&](const Program& program) {
    hip.pinned_bytes = 0;
    machine->memory().allocate(program);
    return hip.pinned_bytes > kMiB;
  };
  const Program first = upload("4M");
  const Program second = upload("4M");
  CHECK(pins_anew(first));
  CHECK_FALSE(pins_anew(second));
  CHECK(pins_anew(first));
  CHECK(pins_anew(first));
  {
    const Program larger = upload("5M");
    const auto held = machine->memory().allocate(larger);
    CHECK(pins_anew(upload("5M")));
  }
  CHECK_FALSE(pins_anew(upload("5M")));
  CHECK(pins_anew(upload("6M")));
  CHECK_FALSE(pins_anew(upload("1K")));
  machine.reset();
  CHECK(hip.allocations.empty());
}

}  // namespace xferlab::testing
