#pragma once

#include "model/content.hpp"

namespace xferlab::machine {

/// One of a list of extents, with the start of its allocation.
struct PlacedExtent {
  const Extent* extent = nullptr;
  std::byte* base = nullptr;
  std::size_t number = 0;   // in that list
  bool is_for_gpu = false;  // pinned host memory, in a case where a GPU works
};

/// Some of a list, in its order.
using PlacedExtents = std::span<const PlacedExtent>;

}  // namespace xferlab::machine
