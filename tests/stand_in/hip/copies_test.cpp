// The library's copies, on the stand-in for HIP.

#include <cstring>
#include <numeric>

#include "stand_in/hip/guest_rig.hpp"
#include "xferlab/copy.hpp"

namespace xferlab::testing {
namespace {

/// A strided view of random bytes, and what they should be.
struct Slice {
  Slice(GuestRig& rig, int owner, const std::vector<std::int64_t>& shape, std::mt19937& draw) {
    std::vector<std::int64_t> strides(shape.size());
    std::int64_t span = draw() % 8 == 0 ? 2 : 1;
    auto first = static_cast<std::int64_t>(draw() % 2 * (draw() % 40));
    const std::int64_t before = first;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const bool backwards = draw() % 8 == 0;
      strides[axis] = backwards ? -span : span;
      first += backwards ? span * (shape[axis] - 1) : 0;
      span *= shape[axis] + static_cast<std::int64_t>(draw() % 2 * (draw() % 17));
    }
    bytes = rig.memory(owner, static_cast<std::size_t>(before + span));
    std::ranges::generate(
        bytes, [value = draw()]() mutable { return static_cast<std::uint8_t>((value += 0x9E3779B9U) >> 24U); });
    expected.assign(bytes.begin(), bytes.end());
    array = api::view(bytes.data() + first, shape, strides);
  }

  /// Of an element, numbered with the last axis fastest.
  std::uint8_t& expected_at(std::int64_t number) {
    std::int64_t at = static_cast<const std::uint8_t*>(array.data) - bytes.data();
    for (std::size_t axis = array.shape.size(); axis-- > 0; number /= array.shape[axis])
      at += number % array.shape[axis] * array.strides[axis];
    return expected[static_cast<std::size_t>(at)];
  }

  void expect_from(Slice& source, std::int64_t count, std::int64_t to = 0, std::int64_t from = 0) {
    for (std::int64_t i = 0; i < count; ++i) expected_at(to + i) = source.expected_at(from + i);
  }

  [[nodiscard]] bool is_right() const { return std::ranges::equal(bytes, expected); }

  std::span<std::uint8_t> bytes;
  std::vector<std::uint8_t> expected;
  api::Array array;
};

/// Copies, lists and pages between two random kinds of memory. Gives how many were wrong.
int wrong_random_calls(GuestRig& rig, unsigned seed, int calls) {
  std::mt19937 draw(seed);
  const std::array streams{rig.stream(0), rig.stream(1), rig.stream(2)};
  const auto up_to = [&draw](unsigned most) { return static_cast<std::int64_t>(1 + draw() % (1 + draw() % most)); };
  int wrong = 0;
  for (int call = 0; call < calls; ++call) {
    const std::array owners{GuestRig::kPageable, GuestRig::kPinned, 1, 1, 2};
    const int there = owners.at(draw() % owners.size());
    const int here = owners.at(draw() % owners.size());
    api::CopyOptions options{.stream_on = [&streams](unsigned gpu) { return streams.at(gpu); }, .receipt = true};
    if (draw() % 3 == 0) options.max_blocks = draw() % 3;
    const std::vector shape{up_to(9), up_to(30), up_to(600)};
    const std::int64_t page = shape[1] * shape[2];
    std::deque<Slice> to;
    std::deque<Slice> from;
    std::vector<api::Array> written;
    std::vector<api::Array> read;
    for (std::int64_t count = call % 3 == 0 ? 1 : up_to(4); count > 0; --count) {
      written.push_back(to.emplace_back(rig, there, shape, draw).array);
      read.push_back(from.emplace_back(rig, here, shape, draw).array);
      if (call % 3 != 2) {
        to.back().expect_from(from.back(), shape[0] * page);
      } else {
        to.back().expect_from(from.back(), page, (shape[0] - 1) * page, 0);
      }
    }
    if (call % 3 == 0) api::copy(written[0], read[0], options).wait();
    if (call % 3 == 1) api::copy_many(written, read, options).wait();
    if (call % 3 == 2) api::Pages(written, read).copy(std::vector{shape[0] - 1}, std::vector{0}, options).wait();
    wrong += std::ranges::all_of(to, &Slice::is_right) && std::ranges::all_of(from, &Slice::is_right) ? 0 : 1;
  }
  return wrong;
}

}  // namespace

TEST_CASE("threads copy any strides between any memory at once, and keep their own GPUs", "[stand-in][library]") {
  GuestRig rig;
  rig.hip.has_peer_access = GENERATE(true, false);
  std::array<int, 3> wrong{};
  std::array<int, 3> current{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(wrong.size());
    for (unsigned i = 0; i < wrong.size(); ++i) {
      threads.emplace_back([&, i] {
        stand_in::Hip::current() = static_cast<int>(i);
        wrong.at(i) = wrong_random_calls(rig, i, 90);
        current.at(i) = stand_in::Hip::current();
      });
    }
  }
  CHECK(wrong == std::array{0, 0, 0});
  CHECK(current == std::array{0, 1, 2});
  CHECK(rig.hip.faults == 0);
}

TEST_CASE("helpers stage large copies of pageable memory, and scattered ones of pinned", "[stand-in][library]") {
  GuestRig rig;
  const auto [owner, step] = GENERATE(table<int, std::int64_t>({{GuestRig::kPageable, 1}, {GuestRig::kPinned, 64}}));
  const std::int64_t count = step == 1 ? 20'000'000 : 210'000;
  const auto source = rig.memory(owner, static_cast<std::size_t>(count * step));
  const auto back = rig.memory(owner, source.size());
  for (std::size_t i = 0; i < source.size(); i += 64) source[i] = static_cast<std::uint8_t>(i / 64 % 251);
  const api::Array on_gpu = api::view(rig.memory(0, static_cast<std::size_t>(count)).data(), {count});
  const api::CopyOptions options{.stream = rig.stream(0), .receipt = true};
  CHECK(api::explain(on_gpu, api::view(source.data(), {count}, {step})).starts_with("staged"));
  api::copy(on_gpu, api::view(source.data(), {count}, {step}), options);
  api::copy(api::view(back.data(), {count}, {step}), on_gpu, options).wait();
  CHECK(std::memcmp(source.data(), back.data(), source.size()) == 0);
  CHECK(rig.hip.faults == 0);
}

TEST_CASE("a call waits for nothing, follows the streams of both GPUs, and obeys its cap", "[stand-in][library]") {
  GuestRig rig;
  const auto source = rig.memory(0, kMiB);
  const auto destination = rig.memory(1, kMiB);
  const std::array streams{rig.stream(0), rig.stream(1)};
  std::uint32_t gate = 0;
  REQUIRE(hipStreamWaitValue32(streams[0], &gate, 1, 0, 0) == hipSuccess);
  const api::Receipt receipt =
      api::copy(api::view(destination.data(), {1024, 512}, {1024, 1}), api::view(source.data(), {1024, 512}),
                {.max_blocks = 3, .stream_on = [&streams](unsigned gpu) { return streams.at(gpu); }, .receipt = true});
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  CHECK_FALSE(receipt.done());
  source[512] = 7;
  std::atomic_ref<std::uint32_t>{gate}.store(1);
  receipt.wait();
  CHECK(destination[1024] == 7);
  CHECK(rig.hip.most_blocks == 3);
  CHECK(hipStreamSynchronize(streams[0]) == hipSuccess);
}

TEST_CASE("pages go in as many launches as their tables need, and the GPU reports bad indices", "[stand-in][library]") {
  GuestRig rig;
  constexpr std::int64_t kPages = 3000;
  const auto source = rig.memory(GuestRig::kPinned, kPages * 2);
  const auto pool = rig.memory(0, kPages * 2);
  std::vector<std::int32_t> forwards(kPages);
  std::iota(forwards.begin(), forwards.end(), 0);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::uint8_t>(i % 251);
  const api::Pages pages({api::view(pool.data(), {kPages, 2})}, {api::view(source.data(), {kPages, 2})});
  const api::CopyOptions options{.stream = rig.stream(0)};
  pages.copy(std::vector(forwards.rbegin(), forwards.rend()), forwards, options);
  pages.check(options);
  CHECK(std::ranges::all_of(forwards,
                            [&](std::size_t page) { return pool[2 * page] == source[source.size() - 2 - 2 * page]; }));

  auto* on_gpu = reinterpret_cast<std::int32_t*>(rig.memory(0, sizeof(std::int32_t)).data());
  *on_gpu = kPages;
  pages.copy({on_gpu, 1}, std::vector{0}, options);
  CHECK_THROWS_AS(pages.check(options), api::BadIndex);
  CHECK_NOTHROW(pages.check(options));
  CHECK_THROWS_WITH(pages.copy({on_gpu, 1}, std::vector{0}, {.max_blocks = 0}), Catch::Contains("need a kernel"));
  CHECK(rig.hip.faults == 0);
}

TEST_CASE("a list that needs two GPUs' streams is refused", "[stand-in][library]") {
  GuestRig rig;
  const auto byte_on = [&rig](int owner) { return api::view(rig.memory(owner, 1).data(), {1}); };
  CHECK_THROWS_WITH(api::copy_many({byte_on(0), byte_on(1)}, {byte_on(GuestRig::kPinned), byte_on(GuestRig::kPinned)}),
                    Catch::Contains("needs those of gpu0 and gpu1"));
}

}  // namespace xferlab::testing
