#pragma once

#include "model/content.hpp"

namespace xferlab::machine {

/// One of a list of extents, with the start of its allocation.
struct PlacedExtent {
  const Extent* extent = nullptr;
  std::byte* base = nullptr;
  std::size_t number = 0;  // in that list
};

/// Some of a list, in its order.
using PlacedExtents = std::span<const PlacedExtent>;

}  // namespace xferlab::machine
