#pragma once

#include "api/copies/arrays.hpp"

namespace xferlab::copies {

/// Consecutive layers whose pages are laid out alike.
struct LayerGroup {
  std::size_t first = 0;
  StridedCopy page;  // which starts at an offset from the start of a page
  Stride between_pages;
  std::vector<executor::RunEnds> layers;
};

/// The two pools of a Pages, checked.
struct Pools {
  /// Throws BadCall.
  Pools(std::span<const api::Array> to, std::span<const api::Array> from);

  std::size_t layers;
  Bytes to_pages = 0;
  Bytes from_pages = 0;
  bool are_one = false;
  Route route;
  std::vector<LayerGroup> groups;
};

}  // namespace xferlab::copies
