#pragma once

// Which engine makes a copy.

#include <span>

#include "api/copies/arrays.hpp"
#include "executor/engines/direct_engine.hpp"

namespace xferlab::copies {

using Way = executor::DirectEngine;

/// What the choice goes by.
struct Work {
  Route route;
  Bytes bytes = 0;
  Bytes runs = 0;
  bool is_aligned_rows = false;  // one 2D copy, whose rows are whole lines
  Bytes host_pieces = 0;         // that are apart in the host's memory, if the copy crosses its link
};

Work work_of(const Route& route, std::span<const StridedCopy> copies);

struct Choice {
  Way way{};
  std::optional<std::size_t> max_blocks = {};  // of a kernel, which a staged copy may use too
  std::size_t helpers = 0;                     // threads beside the caller's
};

Choice choose(const Work& work, std::optional<std::size_t> max_blocks);

inline constexpr const char* kNothingToCopy = "nothing: there are no bytes to copy";
/// "kernel: 8MiB in 4096 runs, pinned memory to gpu0"
std::string describe(const Work& work, const Choice& choice);

}  // namespace xferlab::copies
