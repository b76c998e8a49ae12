#pragma once

// Whether strided arrays share a byte. The answers are exact, so two sets of a matrix's columns do not.

#include <span>

#include "executor/engines/strided_copy.hpp"

namespace xferlab::copies {

/// One end of one copy of a list.
struct CopyEnd {
  std::size_t copy = 0;
  executor::Step end = nullptr;
};

/// These throw api::BadCall if the strides are so irregular that the answer would take long to find.
bool share_a_byte(const executor::StridedCopy& a, executor::Step a_end, const executor::StridedCopy& b,
                  executor::Step b_end);
bool writes_a_byte_twice(const executor::StridedCopy& copy);
/// A destination, and another end that shares a byte with it. Empty copies are passed over. Without `sources`, only
/// destinations are compared.
std::optional<std::pair<CopyEnd, CopyEnd>> find_overlap(std::span<const executor::StridedCopy> copies,
                                                        bool sources = true);

}  // namespace xferlab::copies
