#pragma once

// How runs are cut into cells.

#include <span>

#include "executor/engines/gpu/runs.hpp"
#include "executor/engines/strided_copy.hpp"

namespace xferlab::executor {

inline constexpr Bytes kLinkLine = 128;  // the most that one request of a kernel carries over a link

/// Where the ends of a copy are, as the GPU that makes it sees them.
enum class Heading : std::uint8_t { within, inward, outward };

/// What is known of all the places that a table gives.
struct TableFacts {
  RunTable kind = RunTable::none;
  Bytes items = 1;
  Bytes bits = 0;                // a power of two divides this only if it divides every address and every length
  bool ends_mid_vector = false;  // a source may end within a vector, with no memory after it
};

/// Visits parts of the copy, which have at most kMostRunBytes.
void for_each_launchable(const StridedCopy& copy, const std::function<void(const StridedCopy&)>& visit);
/// `copy` has at most kMaxRunAxes axes. With a table, it starts at an offset from each item. There are at most
/// kMostRunBytes in all.
Runs plan_runs(const StridedCopy& copy, Heading heading, const TableFacts& table = {});
/// The same where the cells must be aligned words, because there are several destinations. `bits` is as above.
Runs plan_word_runs(const StridedCopy& copy, Bytes bits);
/// The same with cells of this many bytes, of which the last in each run may be shorter.
Runs plan_tiles(const StridedCopy& copy, Bytes tile, const TableFacts& table);

}  // namespace xferlab::executor
