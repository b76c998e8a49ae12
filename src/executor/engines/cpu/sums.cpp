#include "executor/engines/cpu/sums.hpp"

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace xferlab::executor {
namespace {

// Each of these has a width of vector, and what the compiler's own vectors cannot say: f16, and non-temporal stores.
// Vectors go by reference, since passing them by value depends on the instruction set.

// NOLINTBEGIN(portability-simd-intrinsics)
struct PortableVectors {
  using Floats = float __attribute__((vector_size(16)));
  using Words = std::uint32_t __attribute__((vector_size(16)));

  /// Exact for finite numbers.
  static void widen_halves(const std::byte* from, Floats& low, Floats& high) {
    Words words;
    std::memcpy(&words, from, sizeof words);
    low = reinterpret_cast<Floats>((words & 0x7FFFU) << 13U | (words & 0x8000U) << 16U) * 0x1p112F;
    high = reinterpret_cast<Floats>((words & 0x7FFF0000U) >> 3U | (words & 0x80000000U)) * 0x1p112F;
  }
  static void narrow_halves(const Floats& low, const Floats& high, Words& words) {
    const auto halves = [](const Floats& values) {
      const auto bits = reinterpret_cast<Words>(values * 0x1p-112F);
      const Words magnitude = ((bits & 0x7FFFFFFFU) + 0xFFFU + (bits >> 13U & 1U)) >> 13U;
      return (magnitude < 0x7C00U ? magnitude : 0x7C00U) | (bits >> 16U & 0x8000U);
    };
    words = halves(low) | halves(high) << 16U;
  }
  static void stream(std::byte* to, const Words& words) {
#if defined(__x86_64__)
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), reinterpret_cast<__m128i>(words));
#else
    std::memcpy(to, &words, sizeof words);
#endif
  }
};

#if defined(__x86_64__)
struct Avx2Vectors {
  using Floats = float __attribute__((vector_size(32)));
  using Words = std::uint32_t __attribute__((vector_size(32)));

  [[gnu::target("avx2,f16c")]] static void widen_halves(const std::byte* from, Floats& low, Floats& high) {
    low = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
    high = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + 1));
  }
  [[gnu::target("avx2,f16c")]] static void narrow_halves(const Floats& low, const Floats& high, Words& words) {
    words = reinterpret_cast<Words>(_mm256_set_m128i(_mm256_cvtps_ph(high, 0), _mm256_cvtps_ph(low, 0)));
  }
  [[gnu::target("avx2")]] static void stream(std::byte* to, const Words& words) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), reinterpret_cast<__m256i>(words));
  }
};

/// The forms with a mask, because GCC 12 takes the others for reads of something uninitialised.
struct Avx512Vectors {
  using Floats = float __attribute__((vector_size(64)));
  using Words = std::uint32_t __attribute__((vector_size(64)));
  static constexpr __mmask16 kAll = 0xFFFF;

  [[gnu::target("avx512f")]] static void widen_halves(const std::byte* from, Floats& low, Floats& high) {
    low = _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    high = _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from) + 1));
  }
  [[gnu::target("avx512f")]] static void narrow_halves(const Floats& low, const Floats& high, Words& words) {
    words = reinterpret_cast<Words>(__builtin_shufflevector(
        _mm512_maskz_cvtps_ph(kAll, low, 0), _mm512_maskz_cvtps_ph(kAll, high, 0), 0, 1, 2, 3, 4, 5, 6, 7));
  }
  [[gnu::target("avx512f")]] static void stream(std::byte* to, const Words& words) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), reinterpret_cast<__m512i>(words));
  }
};
#endif
// NOLINTEND(portability-simd-intrinsics)

/// The elements of one vector, in f32. Those of 16 bits take both halves.
template <class Vectors, ElementType Type>
struct Widened {
  using Floats = Vectors::Floats;
  using Words = Vectors::Words;

  Floats low{};
  Floats high{};

  void load(const std::byte* from) {
    if constexpr (Type == ElementType::f32) {
      std::memcpy(&low, from, sizeof low);
    } else if constexpr (Type == ElementType::f16) {
      Vectors::widen_halves(from, low, high);
    } else {
      Words words;
      std::memcpy(&words, from, sizeof words);
      low = reinterpret_cast<Floats>(words << 16U);
      high = reinterpret_cast<Floats>(words & 0xFFFF0000U);
    }
  }

  void add(const std::byte* from) {
    Widened other;
    other.load(from);
    low += other.low;
    if constexpr (Type != ElementType::f32) high += other.high;
  }

  void narrow(Words& words) const {
    if constexpr (Type == ElementType::f32) {
      words = reinterpret_cast<Words>(low);
    } else if constexpr (Type == ElementType::f16) {
      Vectors::narrow_halves(low, high, words);
    } else {
      const auto even = reinterpret_cast<Words>(low);
      const auto odd = reinterpret_cast<Words>(high);
      words = (even + 0x7FFFU + (even >> 16U & 1U)) >> 16U | ((odd + 0x7FFFU + (odd >> 16U & 1U)) & 0xFFFF0000U);
    }
  }
};

template <class Vectors, ElementType Type>
void sum_step(bool streams, Pointers from, Pointers to, Bytes offset) {
  constexpr Bytes kWidth = sizeof(typename Vectors::Words);
  constexpr Bytes kCount = kSumStep / kWidth;
  std::array<Widened<Vectors, Type>, kCount> sums;
#pragma GCC unroll 8
  for (Bytes i = 0; i < kCount; ++i) sums[i].load(from.front() + offset + i * kWidth);
  for (const std::byte* source : from.subspan(1)) {
#pragma GCC unroll 8
    for (Bytes i = 0; i < kCount; ++i) sums[i].add(source + offset + i * kWidth);
  }
  typename Vectors::Words words[kCount];  // NOLINT(*-avoid-c-arrays): a template's argument would lose its alignment
#pragma GCC unroll 8
  for (Bytes i = 0; i < kCount; ++i) sums[i].narrow(words[i]);
  for (std::byte* destination : to) {
#pragma GCC unroll 8
    for (Bytes i = 0; i < kCount; ++i) {
      if (streams) {
        Vectors::stream(destination + offset + i * kWidth, words[i]);
      } else {
        std::memcpy(destination + offset + i * kWidth, &words[i], kWidth);
      }
    }
  }
}

template <class Vectors, ElementType Type>
void sum_steps(bool streams, Pointers from, Pointers to, Bytes begin, Bytes end) {
  constexpr Bytes kLineBytes = 64;
  constexpr Bytes kAhead = 4 * kKiB;
  constexpr int kSecondLevel = 2;
  const bool prefetches = streams && sums_gain_by_prefetching();
  for (; prefetches && begin + kAhead < end; begin += kSumStep) {
    for (const std::byte* source : from) {
      for (Bytes line = 0; line < kSumStep; line += kLineBytes)
        __builtin_prefetch(source + begin + kAhead + line, 0, kSecondLevel);
    }
    sum_step<Vectors, Type>(true, from, to, begin);
  }
  for (; begin < end; begin += kSumStep) sum_step<Vectors, Type>(streams, from, to, begin);
}

template <class Vectors>
void sum_vectors(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end) {
  using enum ElementType;
  if (kind.type == f32) sum_steps<Vectors, f32>(kind.streams, from, to, begin, end);
  if (kind.type == f16) sum_steps<Vectors, f16>(kind.streams, from, to, begin, end);
  if (kind.type == bf16) sum_steps<Vectors, bf16>(kind.streams, from, to, begin, end);
}

}  // namespace

[[gnu::flatten]] void sum_portably(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end) {
  sum_vectors<PortableVectors>(kind, from, to, begin, end);
}

#if defined(__x86_64__)
[[gnu::target("avx2,f16c"), gnu::flatten]] void sum_avx2(SumKind kind, Pointers from, Pointers to, Bytes begin,
                                                         Bytes end) {
  sum_vectors<Avx2Vectors>(kind, from, to, begin, end);
}

[[gnu::target("avx512f"), gnu::flatten]] void sum_avx512(SumKind kind, Pointers from, Pointers to, Bytes begin,
                                                         Bytes end) {
  sum_vectors<Avx512Vectors>(kind, from, to, begin, end);
}
#endif

}  // namespace xferlab::executor
