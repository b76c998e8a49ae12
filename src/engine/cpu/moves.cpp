#include "engine/cpu/moves.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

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

void copy_through_caches(Pointers from, Pointers to, Bytes begin, Bytes end) {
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

#if defined(__SSE2__)
constexpr Bytes kLine = 64;
constexpr Bytes kPage = 4 * kKiB;

// NOLINTBEGIN(portability-simd-intrinsics): the standard library has no non-temporal store
void stream_line(Pointers from, Pointers to, Bytes offset) {
  const auto floats = [offset](std::byte* end) { return reinterpret_cast<float*>(end + offset); };
  const float* first = floats(from.front());
  __m128 a = _mm_loadu_ps(first);
  __m128 b = _mm_loadu_ps(first + 4);
  __m128 c = _mm_loadu_ps(first + 8);
  __m128 d = _mm_loadu_ps(first + 12);
  for (std::byte* source : from.subspan(1)) {
    const float* more = floats(source);
    a = _mm_add_ps(a, _mm_loadu_ps(more));
    b = _mm_add_ps(b, _mm_loadu_ps(more + 4));
    c = _mm_add_ps(c, _mm_loadu_ps(more + 8));
    d = _mm_add_ps(d, _mm_loadu_ps(more + 12));
  }
  for (std::byte* destination : to) {
    float* out = floats(destination);
    _mm_stream_ps(out, a);
    _mm_stream_ps(out + 4, b);
    _mm_stream_ps(out + 8, c);
    _mm_stream_ps(out + 12, d);
  }
}

/// Writes past the caches, which saves reading each destination first. Gives how far it got: nowhere if the range
/// could stay in a core's share of cache, or if the destinations are not equally aligned.
Bytes copy_past_caches(Pointers from, Pointers to, Bytes begin, Bytes end) {
  constexpr Bytes kLeast = 16 * kMiB;
  const auto skew = [begin](const std::byte* start) {
    return (reinterpret_cast<std::uintptr_t>(start) + begin) % kLine;
  };
  const bool aligned_alike =
      std::ranges::all_of(to, [&](const std::byte* start) { return skew(start) == skew(to.front()); });
  if (from.empty() || end - begin < kLeast || !aligned_alike) return begin;
  Bytes offset = begin + (kLine - skew(to.front())) % kLine;
  copy_through_caches(from, to, begin, offset);
  // Several pages at once, since the hardware prefetches each by itself.
  constexpr Bytes kStretch = 4 * kPage;
  for (; offset + kStretch <= end; offset += kStretch) {
    for (Bytes line = 0; line < kPage; line += kLine) {
      for (Bytes page = 0; page < kStretch; page += kPage) stream_line(from, to, offset + page + line);
    }
  }
  _mm_sfence();  // a release does not order these stores
  return offset;
}
// NOLINTEND(portability-simd-intrinsics)
#else
Bytes copy_past_caches(Pointers /*from*/, Pointers /*to*/, Bytes begin, Bytes /*end*/) { return begin; }
#endif

}  // namespace

void copy_range(Pointers from, Pointers to, Bytes begin, Bytes end) {
  copy_through_caches(from, to, copy_past_caches(from, to, begin, end), end);
}

void swap_range(std::byte* a, std::byte* b, Bytes begin, Bytes end) { std::swap_ranges(a + begin, a + end, b + begin); }

std::uint32_t read_range(Pointers from, Bytes begin, Bytes end) {
  std::uint32_t sum = 0;
  for (const std::byte* source : from) sum += checksum({source + begin, source + end});
  return sum;
}

}  // namespace xferlab
