#pragma once

// Seeded descriptions, and a plain interpreter of them that shares no code with the planner.

#include <cstdint>
#include <string>
#include <vector>

namespace xferlab::testing {

using Image = std::vector<std::vector<std::byte>>;  // the bytes of buffers b0, b1, ...

struct RandomRange {
  std::size_t buffer = 0;
  std::size_t offset = 0;
};

struct RandomTransfer {
  bool exchange = false;
  std::vector<RandomRange> from;
  std::vector<RandomRange> to;
  std::size_t bytes = 0;
};

struct RandomDescription {
  std::string test;                       // as plan_test() takes it; its transfers are shuffled
  std::vector<RandomTransfer> transfers;  // in an order in which they may run
  bool sums = false;
};

struct RandomChoices {
  std::vector<std::string> places;
  std::vector<std::string> engines;  // for plain copies; the first also gets everything else
  bool plain_copies_only = false;
  std::size_t buffer_bytes = 4096;
};

RandomDescription random_description(std::uint32_t seed, const RandomChoices& choices);
void interpret(const RandomDescription& description, Image& image);

}  // namespace xferlab::testing
