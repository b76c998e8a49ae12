#include "model/content.hpp"

#include <cmath>
#include <cstring>
#include "base/interval_map.hpp"
#include "machine/sim/memory.hpp"
#include "support/testing.hpp"

namespace xferlab::testing {

TEST_CASE("data depend on seed and position, and move with a copy at any skew") {
  const Content source{{{12345, 0}}};
  std::vector<std::byte> original(300);
  render(source.recipe(), 100, original);
  for (Bytes to = 0; to < 20; ++to) {
    CHECK_FALSE(inspect(source.moved(100, to).recipe(), to, original));
    CHECK(inspect(source.moved(101, to).recipe(), to, original));
  }
  CHECK(inspect(Content{{{54321, 0}}}.recipe(), 100, original));
}

TEST_CASE("poison differs from the data in every byte, and damage is located") {
  Content content{{{99, 3}}};
  std::vector<std::byte> bytes(40000);
  render(content.recipe(), 5, bytes);
  bytes[20000] ^= std::byte{1};
  bytes[39999] ^= std::byte{1};
  const Damage damage = inspect(content.recipe(), 5, bytes).value_or(Damage{});
  CHECK(damage.first == 20005);
  CHECK(damage.count == 2);
  render(content.recipe(), 5, bytes);
  content.inverted = true;
  CHECK(inspect(content.recipe(), 5, bytes).value_or(Damage{}).count == bytes.size());
}

TEST_CASE("elements have IEEE 754's bits, and round to the nearest even") {
  using enum ElementType;
  CHECK((narrowed(f16, 1) == 0x3C00 && narrowed(f16, -2048) == 0xE800 && narrowed(f16, 0x1p-24F) == 1));
  CHECK((narrowed(f16, 2049) == 0x6800 && narrowed(f16, 2051) == 0x6802 && narrowed(f16, 65520) == 0x7C00));
  CHECK((narrowed(bf16, 1) == 0x3F80 && narrowed(bf16, 257) == 0x4380 && narrowed(bf16, 259) == 0x4382));
  for (const ElementType type : {f16, bf16}) {
    std::size_t changed = 0;
    for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const float value = widened(type, bits);
      if (!std::isnan(value) && narrowed(type, value) != bits) ++changed;
    }
    CHECK(changed == 0);
  }
}

TEST_CASE("elements of the test data add exactly one by one, as real bytes and as described ones") {
  constexpr Bytes kBytes = 4200;
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::bf16}) {
    for (const std::size_t terms : {2U, 7U, kMaxTerms}) {
      CAPTURE(type, terms);
      const Numbers numbers = exact_numbers(type, terms);
      const auto worst = static_cast<float>(numbers.peak * terms);
      CHECK(widened(type, narrowed(type, worst - 1)) == worst - 1);
      const auto payload = [&](std::size_t term) {
        const Content content{{{scramble(term + 1), term * element_bytes(type)}}, numbers};
        sim::Payload made{kBytes, std::vector<std::byte>(kBytes), {{0, 0, kBytes, content}}};
        render(content.recipe(), 0, made.real);
        return made;
      };
      sim::Payload sum = payload(0);
      for (std::size_t term = 1; term < terms; ++term) sum.add(payload(term), type);
      const Recipe recipe = sum.described.at(0).content.recipe();
      CHECK_FALSE(inspect(recipe, 0, sum.real));
      // As a GPU makes them.
      const std::uint64_t word = recipe_word(recipe, kBytes - 8);
      CHECK(std::memcmp(&word, &sum.real[kBytes - 8], 8) == 0);
    }
  }
}

TEST_CASE("an interval map splits, replaces and clips runs") {
  IntervalMap<int> map(100, 0);
  map.assign(10, 50, 1);
  map.update(40, 100, [](int& value) { value += 5; });
  map.assign(0, 12, 9);
  std::string runs;
  map.read(5, 60, [&](Bytes begin, Bytes end, int value) { runs += fmt::format("{}-{}:{} ", begin, end, value); });
  CHECK(runs == "5-12:9 12-40:1 40-50:6 50-60:5 ");
}

TEST_CASE("control characters and broken UTF-8 are spelled out") {
  CHECK(printable("a\x1b[2Jb\n") == "a\\x1b[2Jb\\x0a");
  CHECK(printable("\xC2\x9B") == "\\xc2\\x9b");
  CHECK(printable("größe \xFF") == "größe \\xff");
}

}  // namespace xferlab::testing
