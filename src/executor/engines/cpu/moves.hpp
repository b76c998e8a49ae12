#pragma once

// What a CPU worker does to bytes [begin, end) of a command's buffers.

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "model/element.hpp"
#include "model/shape.hpp"

namespace xferlab::executor {

using Pointers = std::span<std::byte* const>;

/// What a sum adds, and whether it stores past the caches. If it does, the destinations must be aligned alike.
struct SumKind {
  ElementType type{};
  bool streams = false;
};

/// The loops that are compiled for each width of vector.
struct VectorUnit {
  std::string_view name;
  /// As copy_range, past the caches, for destinations that start on a line and a length in whole lines. Null if the
  /// processor has no such stores.
  void (*stream)(Pointers from, Pointers to, Bytes begin, Bytes end);
  void (*swap)(std::byte* a, std::byte* b, Bytes begin, Bytes end);
  /// As sum_range, for destinations that start on a line and a length that is a multiple of kSumStep.
  void (*sum)(SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end);
};

/// Those that this processor has, widest first.
const std::vector<VectorUnit>& vector_units();

/// Gives each destination the source, or the fill if there is none. The source is read from memory once.
void copy_range(Pointers from, Pointers to, Bytes begin, Bytes end);
/// The same with non-temporal stores, which save reading each destination first.
void stream_range(const VectorUnit& unit, Pointers from, Pointers to, Bytes begin, Bytes end);
/// Copies whole rows. A pitch may be negative, by wrapping round. With a unit, the stores are non-temporal.
void copy_plane(const VectorUnit* streaming, std::byte* from, std::byte* to, Bytes width, Axis rows);
/// The same for those bytes of a shape, counted through its rows.
void copy_rows(const VectorUnit* streaming, const Shape& shape, std::byte* from, Pointers to, Bytes begin, Bytes end);
/// Whether its rows are mostly whole lines, which are all that such stores can write.
bool gains_by_streaming(const Shape& shape);
/// Gives each destination the sum of the sources, added in f32 and rounded once. A destination may be one of them.
void sum_range(const VectorUnit& unit, SumKind kind, Pointers from, Pointers to, Bytes begin, Bytes end);
/// Whether the unit has such stores, and the destinations are aligned alike.
bool can_stream(const VectorUnit& unit, Pointers to);
/// Whether a core writes to the shared cache more slowly than it streams to memory, as on Xeons with AVX-512.
bool last_cache_is_slow();
/// Whether a core that sums from memory asks for too few lines at once unless it is told to. A Xeon gains a quarter
/// with 16-bit types, while an EPYC loses half with eight sources.
bool sums_gain_by_prefetching();
/// Orders a thread's non-temporal stores before its later ones, which a release does not.
void finish_streaming();
std::uint32_t read_range(Pointers from, Bytes begin, Bytes end);

/// Asks the calling core to give up its copies of the bytes, where an instruction does that.
void release_lines(std::byte* start, Bytes bytes);
/// Takes the bytes out of every cache of the host. Throws Unsupported where no instruction does that.
void evict_range(std::byte* start, Bytes bytes);

}  // namespace xferlab::executor
