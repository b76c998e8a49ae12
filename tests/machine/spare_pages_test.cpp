#include "machine/spare_pages.hpp"

#include <random>

#include "support/testing.hpp"

namespace xferlab::testing {
namespace {

/// Gives out addresses that are never used twice, with no memory behind them.
class CountedPinning {
 public:
  static Program case_of(Bytes bytes) {
    auto schedule = std::make_shared<Schedule>();
    Buffer& buffer = schedule->buffers.emplace_back();
    buffer.place = Place{host(0)};
    buffer.bytes = bytes;
    Program program;
    program.schedule = std::move(schedule);
    return program;
  }

  executor::Allocation round_of(const Program& program, Bytes most_idle) {
    auto lent = spare_.hand_on(program, std::array{BufferId{0}}, most_idle);
    if (!lent.empty()) return std::move(lent.at(0));
    const Address start = ++pinnings;
    held += sizes[start] = program.buffers()[0].bytes;
    return spare_.keep(program, 0, {executor::pointer_to(start), [this, start](std::byte*) { held -= sizes[start]; }});
  }

  Address pinnings = 0;
  Bytes held = 0;
  std::map<Address, Bytes> sizes;

 private:
  machine::SparePages spare_;
};

}  // namespace

TEST_CASE("spare pages are large enough, new to their case, lent once at a time, and within their limit") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  const Bytes most_idle = GENERATE(Bytes{0}, 40 * kMiB, kGiB);
  CountedPinning pinning;
  std::vector<Program> cases;
  while (cases.size() < 12) cases.push_back(CountedPinning::case_of(random() % (16 * kMiB) + 1));
  std::vector<std::set<Address>> had(cases.size());
  executor::Allocation last;
  for (int round = 0; round < 200; ++round) {
    const std::size_t which = random() % cases.size();
    executor::Allocation memory = pinning.round_of(cases[which], most_idle);
    const Address start = executor::address_of(memory.get());
    CHECK(pinning.sizes.at(start) >= cases[which].buffers()[0].bytes);
    CHECK(had[which].insert(start).second);
    CHECK(memory != last);
    CHECK(pinning.held <= most_idle + pinning.sizes[start] + pinning.sizes[executor::address_of(last.get())]);
    last = std::move(memory);
  }
}

TEST_CASE("cases that follow one another pin memory once for each round") {
  CountedPinning pinning;
  for (const Bytes bytes : {8 * kMiB, 8 * kMiB, 4 * kMiB, 8 * kMiB}) {
    const Program program = CountedPinning::case_of(bytes);
    for (int round = 0; round < 3; ++round) pinning.round_of(program, kGiB);
  }
  CHECK(pinning.pinnings == 3);
}

}  // namespace xferlab::testing
