#include "engine/cpu/moves.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "model/content.hpp"

namespace xferlab {
namespace {

/// Small enough to stay in the first-level cache while it is used again.
constexpr Bytes kBlock = 8 * kKiB;

void sum_block(Pointers from, Bytes offset, std::span<float> sums) {
  std::memcpy(sums.data(), from.front() + offset, sums.size_bytes());
  for (const std::byte* source : from.subspan(1)) {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      float value = 0;
      std::memcpy(&value, source + offset + i * sizeof value, sizeof value);
      sums[i] += value;
    }
  }
}

}  // namespace

void copy_range(Pointers from, Pointers to, Bytes begin, Bytes end) {
  if (from.empty()) {
    for (std::byte* destination : to) std::memset(destination + begin, kFillByte, end - begin);
    return;
  }
  if (from.size() == 1 && to.size() == 1) {
    std::memcpy(to.front() + begin, from.front() + begin, end - begin);
    return;
  }
  std::array<float, kBlock / sizeof(float)> sums;  // NOLINT(*-member-init): written before it is read
  for (Bytes offset = begin; offset < end; offset += kBlock) {
    const Bytes length = std::min(kBlock, end - offset);
    const void* block = from.front() + offset;
    if (from.size() > 1) {
      sum_block(from, offset, std::span(sums).first(length / sizeof(float)));
      block = sums.data();
    }
    for (std::byte* destination : to) std::memcpy(destination + offset, block, length);
  }
}

void swap_range(std::byte* a, std::byte* b, Bytes begin, Bytes end) { std::swap_ranges(a + begin, a + end, b + begin); }

std::uint32_t read_range(Pointers from, Bytes begin, Bytes end) {
  std::uint32_t sum = 0;
  for (const std::byte* source : from) sum += checksum({source + begin, source + end});
  return sum;
}

}  // namespace xferlab
