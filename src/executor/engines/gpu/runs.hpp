#pragma once

// Many runs of bytes as one piece of work for a kernel: the rows of a strided copy, scattered blocks, a list, or pages.
// Plain data, shared by host and device code.
//
// Each run has the same number of cells, and a thread moves a cell at a time, so short runs fill a warp as well as long
// ones do. A cell's number is split into digits: its column in the run, its place on each axis, and last an item of a
// table, which says where that set of runs starts.

#include <cstdint>

#include "base/anywhere.hpp"

namespace xferlab::executor {

inline constexpr unsigned kMaxRunAxes = 5;
/// Runs below this length lose by streaming, and need more blocks to fill a link.
inline constexpr std::uint64_t kShortRun = 256;
/// Of one Runs, so that its cells can be counted in 31 bits. A GPU takes half as long over those as over 64.
inline constexpr std::uint64_t kMostRunBytes = 1U << 30U;

/// GPUs have no instruction that divides, so they multiply and shift.
struct Divisor {
  std::uint32_t value;
  std::uint32_t factor;
  std::uint32_t shift;
};

constexpr Divisor divisor(std::uint64_t value) {
  std::uint32_t shift = 0;
  while (std::uint64_t{1} << shift < value) ++shift;
  const std::uint64_t factor = (((std::uint64_t{1} << shift) - value) << 32U) / value + 1;
  return {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(factor), shift};
}

/// Steps wrap round, so they may be negative.
struct RunAxis {
  Divisor count;
  std::uint64_t from_step;
  std::uint64_t to_step;
};

struct alignas(16) RunEnds {
  std::uint64_t from;
  std::uint64_t to;
};

struct ListedRun {
  std::uint64_t from;
  std::uint64_t to;
  std::uint64_t bytes;
};

/// Which pages of a pool are copied.
struct PageIndices {
  std::uint64_t at;          // their address on the GPU, or else their offset in the tables
  std::uint64_t index_step;  // bytes from one to the next
  std::uint64_t pool_pages;  // an index must be below this
  std::uint64_t page_step;
  std::uint8_t index_bytes;  // 4 or 8; or 0 if they are in the tables, and known to be good

  /// In the tables they have 16 bits if that is enough, and else 32.
  [[nodiscard]] XFERLAB_ANYWHERE constexpr bool are_short() const { return pool_pages <= 0x10000; }
};

enum class RunTable : std::uint8_t {
  none,
  blocks,  // of RunEnds
  list,    // of ListedRun
  pages    // RunEnds for each layer; an item is a page of a layer
};

/// Which narrow words a thread takes.
enum class WordOrder : std::uint8_t {
  apart,   // each in another row of its ring's cells
  quads,   // four in a row, as one access at an end where they adjoin, so that a link carries whole lines
  strips,  // kStrips along one axis, so that one calculation finds them all
};
inline constexpr unsigned kStrips = 8;

/// The axis that it names, and `all_cells`, count only each thread's first word.
struct Strips {
  std::uint64_t from_step;  // between a thread's words
  std::uint64_t to_step;
  std::uint32_t axis;
  std::uint32_t total;  // places on the whole axis
  std::uint32_t apart;  // places between a thread's words
  std::uint32_t scale;  // and between the first words of one thread and the next
};

struct alignas(16) Runs {
  RunEnds start;        // which is added to the table's
  std::uint32_t bytes;  // of each run; in a list, of the longest
  std::uint32_t all_cells;
  Divisor cells;  // of each run
  RunTable table;
  std::uint8_t axes;
  std::uint8_t word;  // bytes of a cell, to which every run is aligned; or 0 for cells of 16 bytes at any alignment
  WordOrder order;
  std::uint8_t lead;  // of quads: cells that come before the first, so that warps start at a line
  /// The rest of this group is for ragged cells. A run's first cell is at the start of a line of one end.
  std::uint8_t line;
  bool lines_of_source;
  std::uint64_t read_exactly_from;  // a source's vector from this address on may lie partly outside its allocation
  RunAxis axis[kMaxRunAxes];        // NOLINT(*-avoid-c-arrays): read by device code
  Strips strips;
  Divisor pages;  // of each layer
  PageIndices from_pages;
  PageIndices to_pages;
};

/// How the last block of a kernel tells the host, if there is a `signal`.
struct EndSignal {
  std::uint32_t* counter;
  std::uint32_t* signal;
  std::uint32_t epoch;
};

/// The tables travel with the kernel's arguments, so a launch needs no memory that must outlive the call.
struct RunsLaunch {
  Runs runs;
  const void* tables;  // in host memory
  std::uint32_t table_bytes;
  std::uint32_t blocks;
  std::uint32_t threads;
  bool streaming;
  EndSignal end;
};

/// The arguments of any kernel may take 4 KiB.
inline constexpr std::uint32_t kUsualTableBytes = 4048 - sizeof(Runs);

enum class IndexFault : std::uint8_t { out_of_range, named_twice, read_and_written, kinds };

/// Looks at page indices that are on the GPU.
struct IndexCheck {
  PageIndices from_pages;
  PageIndices to_pages;
  std::uint64_t count;
  bool same_pool;
  std::uint32_t* faults;  // in host memory: a word for each IndexFault, which is set to 1
};

}  // namespace xferlab::executor
