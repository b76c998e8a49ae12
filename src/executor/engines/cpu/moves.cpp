#include "executor/engines/cpu/moves.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#endif

#include "executor/engines/cpu/sums.hpp"
#include "model/schedule.hpp"

namespace xferlab::executor {
namespace {

/// Small enough to stay in the first-level cache while it is used again.
constexpr Bytes kBlock = 8 * kKiB;

constexpr Bytes kLine = 64;
constexpr Bytes kPage = 4 * kKiB;
using Line = float __attribute__((vector_size(kLine)));

void swap_lines(std::byte* a, std::byte* b, Bytes begin, Bytes end) {
  for (; begin + kLine <= end; begin += kLine) {
    Line first;
    Line second;
    std::memcpy(&first, a + begin, kLine);
    std::memcpy(&second, b + begin, kLine);
    std::memcpy(a + begin, &second, kLine);
    std::memcpy(b + begin, &first, kLine);
  }
  std::swap_ranges(a + begin, a + end, b + begin);
}

#if defined(__x86_64__)
using StoreLine = void (*)(float* to, const Line& line);

template <StoreLine Store>
void stream_line(Pointers from, Pointers to, Bytes offset) {
  Line line;
  if (from.empty()) {
    std::memset(&line, kFillByte, kLine);
  } else {
    std::memcpy(&line, from.front() + offset, kLine);
  }
  for (std::byte* destination : to) Store(reinterpret_cast<float*>(destination + offset), line);
}

/// A Xeon prefetches each page by itself, so it is given several at once. An EPYC loses a quarter by that.
template <StoreLine Store>
void stream_pages(Pointers from, Pointers to, Bytes begin, Bytes end) {
  constexpr Bytes kStretch = 4 * kPage;
  constexpr Bytes kStep = 2 * kLine;
  const bool interleaves = !__builtin_cpu_is("amd");
  for (; interleaves && begin + kStretch <= end; begin += kStretch) {
    for (Bytes line = begin; line < begin + kPage; line += kStep) {
      for (Bytes at = line; at < line + kStretch; at += kPage) {
        stream_line<Store>(from, to, at);
        stream_line<Store>(from, to, at + kLine);
      }
    }
  }
  for (; begin < end; begin += kLine) stream_line<Store>(from, to, begin);
}

template <StoreLine Store>
void stream_lines(Pointers from, Pointers to, Bytes begin, Bytes end) {
  if (from.size() != 1 || to.size() != 1) {
    stream_pages<Store>(from, to, begin, end);
    return;
  }
  // Copies of the two pointers stay in registers, where the stores cannot change them.
  const std::array source{from.front()};
  const std::array destination{to.front()};
  stream_pages<Store>(source, destination, begin, end);
}

const float* floats_of(const Line& line) { return reinterpret_cast<const float*>(&line); }

// NOLINTBEGIN(portability-simd-intrinsics): the standard library has no non-temporal store
[[gnu::target("avx512f")]] void store_avx512(float* to, const Line& line) {
  _mm512_stream_ps(to, _mm512_loadu_ps(floats_of(line)));
}
[[gnu::target("avx2")]] void store_avx2(float* to, const Line& line) {
  for (std::size_t i = 0; i < 16; i += 8) _mm256_stream_ps(to + i, _mm256_loadu_ps(floats_of(line) + i));
}
void store_sse2(float* to, const Line& line) {
  for (std::size_t i = 0; i < 16; i += 4) _mm_stream_ps(to + i, _mm_loadu_ps(floats_of(line) + i));
}
// NOLINTEND(portability-simd-intrinsics)

[[gnu::target("avx512f"), gnu::flatten]] void stream_avx512(Pointers from, Pointers to, Bytes begin, Bytes end) {
  stream_lines<store_avx512>(from, to, begin, end);
}
[[gnu::target("avx2"), gnu::flatten]] void stream_avx2(Pointers from, Pointers to, Bytes begin, Bytes end) {
  stream_lines<store_avx2>(from, to, begin, end);
}
[[gnu::flatten]] void stream_sse2(Pointers from, Pointers to, Bytes begin, Bytes end) {
  stream_lines<store_sse2>(from, to, begin, end);
}
[[gnu::target("avx512f"), gnu::flatten]] void swap_avx512(std::byte* a, std::byte* b, Bytes begin, Bytes end) {
  swap_lines(a, b, begin, end);
}
[[gnu::target("avx2"), gnu::flatten]] void swap_avx2(std::byte* a, std::byte* b, Bytes begin, Bytes end) {
  swap_lines(a, b, begin, end);
}

[[gnu::target("clflushopt")]] void flush_unordered(std::byte* line) { _mm_clflushopt(line); }
#endif

Bytes skew_of(const std::byte* start) { return reinterpret_cast<std::uintptr_t>(start) % kLine; }

/// Less than a step, as a whole step of padded copies. Element by element, 16-bit types would take microseconds.
void sum_edge(const VectorUnit& unit, ElementType type, Pointers from, Pointers to, Bytes begin, Bytes end) {
  if (begin == end) return;
  struct alignas(kLine) Padded : std::array<std::byte, kSumStep> {};
  thread_local std::vector<Padded> terms;
  thread_local std::vector<std::byte*> starts;
  terms.assign(from.size(), {});
  starts.clear();
  for (Padded& term : terms) {
    std::memcpy(term.data(), from[starts.size()] + begin, end - begin);
    starts.push_back(term.data());
  }
  unit.sum({type, false}, starts, std::span(starts).first(1), 0, kSumStep);
  for (std::byte* destination : to) std::memcpy(destination + begin, starts.front(), end - begin);
}

std::ptrdiff_t offset_of(Bytes row, Bytes pitch) { return static_cast<std::ptrdiff_t>(row * pitch); }

/// Rows of Width to 2 * Width bytes, as moves of a fixed size that may overlap. A call would cost more than such a row.
template <Bytes Width>
void copy_narrow_rows(const std::byte* from, std::byte* to, Bytes width, Axis rows) {
  for (Bytes row = 0; row < rows.count; ++row) {
    const std::byte* source = from + offset_of(row, rows.from_pitch);
    std::byte* destination = to + offset_of(row, rows.to_pitch);
    std::memcpy(destination, source, Width);
    if (width != Width) std::memcpy(destination + width - Width, source + width - Width, Width);
  }
}

}  // namespace

void copy_plane(const VectorUnit* streaming, std::byte* from, std::byte* to, Bytes width, Axis rows) {
  constexpr std::array kByWidth{copy_narrow_rows<1>,  copy_narrow_rows<2>,  copy_narrow_rows<4>, copy_narrow_rows<8>,
                                copy_narrow_rows<16>, copy_narrow_rows<32>, copy_narrow_rows<64>};
  if (const auto kind = static_cast<std::size_t>(std::bit_width(width)) - 1; kind < kByWidth.size()) {
    kByWidth.at(kind)(from, to, width, rows);
    return;
  }
  for (Bytes row = 0; row < rows.count; ++row) {
    const std::array source{from + offset_of(row, rows.from_pitch)};
    const std::array destination{to + offset_of(row, rows.to_pitch)};
    streaming != nullptr ? stream_range(*streaming, source, destination, 0, width)
                         : copy_range(source, destination, 0, width);
  }
}

const std::vector<VectorUnit>& vector_units() {
  static const std::vector<VectorUnit> kUnits = [] {
    std::vector<VectorUnit> units;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f")) units.push_back({"AVX-512", stream_avx512, swap_avx512, sum_avx512});
    if (__builtin_cpu_supports("avx2")) units.push_back({"AVX2", stream_avx2, swap_avx2, sum_avx2});
    units.push_back({"SSE2", stream_sse2, swap_lines, sum_portably});
#else
    units.push_back({"portable", nullptr, swap_lines, sum_portably});
#endif
    return units;
  }();
  return kUnits;
}

void copy_range(Pointers from, Pointers to, Bytes begin, Bytes end) {
  // Given much more at once, the C library would itself turn to non-temporal stores.
  constexpr Bytes kLongestCall = 256 * kKiB;
  const Bytes step = from.empty() || from.size() + to.size() == 2 ? kLongestCall : kBlock;
  for (Bytes offset = begin; offset < end; offset += step) {
    const Bytes length = std::min(step, end - offset);
    for (std::byte* destination : to) {
      if (from.empty()) {
        std::memset(destination + offset, kFillByte, length);
      } else {
        std::memcpy(destination + offset, from.front() + offset, length);
      }
    }
  }
}

bool can_stream(const VectorUnit& unit, Pointers to) {
  return unit.stream != nullptr &&
         std::ranges::all_of(to, [&](const std::byte* start) { return skew_of(start) == skew_of(to.front()); });
}

void stream_range(const VectorUnit& unit, Pointers from, Pointers to, Bytes begin, Bytes end) {
  const Bytes first = std::min(end, begin + (kLine - skew_of(to.front() + begin)) % kLine);
  const Bytes last = end - (end - first) % kLine;
  copy_range(from, to, begin, first);
  unit.stream(from, to, first, last);
  copy_range(from, to, last, end);
}

void copy_rows(const VectorUnit* streaming, const Shape& shape, std::byte* from, Pointers to, Bytes begin, Bytes end) {
  // For several destinations, no more rows at once than stay in the cache.
  const Bytes most_rows = to.size() == 1 ? shape.rows.count : divide_up(kBlock, shape.width);
  while (begin < end) {
    const Bytes row = begin / shape.width;
    const Bytes column = begin % shape.width;
    const Bytes width = std::min(shape.width - column, end - begin);
    Axis rows = shape.rows;
    rows.count = width < shape.width ? 1 : std::min({most_rows, rows.count - row % rows.count, (end - begin) / width});
    for (std::byte* destination : to) {
      copy_plane(streaming, from + shape.start_of(row, &Axis::from_pitch) + column,
                 destination + shape.start_of(row, &Axis::to_pitch) + column, width, rows);
    }
    begin += rows.count * width;
  }
}

bool gains_by_streaming(const Shape& shape) { return shape.width >= 16 * kLine; }

void sum_range(const VectorUnit& unit, SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end) {
  const Bytes first = std::min(end, begin + (kLine - skew_of(to.front() + begin)) % kLine);
  const Bytes last = end - (end - first) % kSumStep;
  sum_edge(unit, kind.type, from, to, begin, first);
  unit.sum(kind, from, to, first, last);
  sum_edge(unit, kind.type, from, to, last, end);
}

bool last_cache_is_slow() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

bool sums_gain_by_prefetching() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

std::uint32_t read_range(Pointers from, Bytes begin, Bytes end) {
  std::uint32_t sum = 0;
  for (const std::byte* source : from) sum += checksum({source + begin, source + end});
  return sum;
}

void release_lines([[maybe_unused]] std::byte* start, [[maybe_unused]] Bytes bytes) {
#if defined(__x86_64__)
  // To the shared cache. A processor that lacks this instruction takes it for one that does nothing.
  for (std::byte* line = start - skew_of(start); line < start + bytes; line += kLine)
    asm volatile("cldemote %0" ::"m"(*line));
#endif
}

void evict_range([[maybe_unused]] std::byte* start, [[maybe_unused]] Bytes bytes) {
#if defined(__x86_64__)
  static const bool kHasUnordered = [] {
    std::array<unsigned, 4> words{};
    return __get_cpuid_count(7, 0, words.data(), &words[1], &words[2], &words[3]) != 0 &&
           (words[1] & bit_CLFLUSHOPT) != 0;
  }();
  for (std::byte* line = start - skew_of(start); line < start + bytes; line += kLine)
    kHasUnordered ? flush_unordered(line) : _mm_clflush(line);
  _mm_mfence();
#elif defined(__aarch64__)
  for (std::byte* line = start - skew_of(start); line < start + bytes; line += kLine)
    asm volatile("dc civac, %0" ::"r"(line) : "memory");
  asm volatile("dsb sy" ::: "memory");
#else
  throw Unsupported("xferlab cannot empty the caches of this kind of processor");
#endif
}

}  // namespace xferlab::executor
