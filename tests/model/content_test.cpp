#include "model/content.hpp"

#include "model/interval_map.hpp"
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
