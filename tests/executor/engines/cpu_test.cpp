#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "executor/engines/cpu/moves.hpp"
#include "executor/engines/cpu/sums.hpp"
#include "model/element_type.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("every vector unit of this processor streams and swaps as the plain loops do") {
  constexpr Bytes kBytes = 70'000;
  const auto floats_from = [](float first) {
    std::vector<float> values(kBytes / sizeof first);
    std::iota(values.begin(), values.end(), first);
    return values;
  };
  const auto start = [](std::vector<float>& values) { return reinterpret_cast<std::byte*>(values.data()); };
  for (const auto& unit : vector_units()) {
    for (const auto& [begin, end] : {std::pair<Bytes, Bytes>{0, kBytes}, {4, 40}, {68, 49'996}}) {
      CAPTURE(unit.name, begin, end);
      auto a = floats_from(1);
      auto b = floats_from(1000);
      const std::array sources{start(a), start(b)};
      for (std::size_t count = 0; count < sources.size() && unit.stream != nullptr; ++count) {
        auto plain = floats_from(-5);
        auto streamed = plain;
        copy_range(std::span(sources).first(count), std::array{start(plain)}, begin, end);
        stream_range(unit, std::span(sources).first(count), std::array{start(streamed)}, begin, end);
        finish_streaming();
        CHECK((streamed == plain && plain != floats_from(-5)));
      }
      unit.swap(start(a), start(b), begin, end);
      std::swap_ranges(start(a) + begin, start(a) + end, start(b) + begin);
      CHECK((a == floats_from(1) && b == floats_from(1000)));
    }
  }
}

TEST_CASE("every vector unit of this processor rounds sums as the plain loop does") {
  constexpr Bytes kBytes = 4000;
  std::minstd_rand random(kBytes);
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    const Bytes width = element_bytes(type);
    std::array<std::vector<std::byte>, 3> sources;
    for (auto& source : sources) {
      source.resize(kBytes);
      for (Bytes at = 0; at < kBytes; at += width) {
        const std::uint32_t bits = narrowed(type, std::uniform_real_distribution<float>(-900, 900)(random));
        std::memcpy(&source[at], &bits, width);
      }
    }
    std::vector<std::byte> wanted = sources[0];
    for (Bytes at = width; at < kBytes - width; at += width) {
      float sum = 0;
      std::uint32_t bits = 0;
      for (const auto& source : sources) {
        std::memcpy(&bits, &source[at], width);
        sum += widened(type, bits);
      }
      bits = narrowed(type, sum);
      std::memcpy(&wanted[at], &bits, width);
    }
    for (const auto& unit : vector_units()) {
      for (const bool streams : {false, true}) {
        CAPTURE(name_of(type), unit.name, streams);
        std::vector<std::byte> sum = sources[0];
        sum_range(unit, {type, streams}, std::array{sum.data(), sources[1].data(), sources[2].data()},
                  std::array{sum.data()}, width, kBytes - width);
        finish_streaming();
        CHECK((sum == wanted && sum != sources[0]));
      }
    }
  }
}

TEST_CASE("the cpu engine says which stores it made") {
  SKIP_UNLESS(vector_units().front().stream != nullptr, "this processor has no non-temporal stores");
  const auto mechanism = [](const std::string& keys) {
    const CaseResult result =
        run_test("iterations: 1, warmup: 0, from_offset: 3, to_offset: 9, " + keys, local_machine()).at(0);
    CHECK(result.validated);
    return result.mechanism;
  };
  const std::string copy = ", transfers: [{from: host0, to: host0}]";
  CHECK_CONTAINS(mechanism("size: 100001" + copy), "cached stores");
  CHECK_CONTAINS(mechanism("size: 100001, workers: 3, hints: streaming" + copy), "non-temporal stores");
  CHECK_CONTAINS(mechanism("size: 40M" + copy), "non-temporal stores");
  CHECK_CONTAINS(mechanism("size: 40M, hints: none" + copy), "cached stores");
  CHECK_CONTAINS(
      mechanism("size: 100001, hints: streaming, executor: broadcast, transfers: [{from: host0, to: [host0, host0]}]"),
      "non-temporal");
  CHECK_CONTAINS(mechanism("size: 1000, hints: streaming, executor: broadcast, buffers: {b: {at: host0, size: 2K}}, "
                           "transfers: [{from: host0, to: [host0, b+1]}]"),
                 "cached");
}

}  // namespace xferlab::testing
