#pragma once

#include <vector>

#include "model/kv_cache.hpp"
#include "model/shape.hpp"

namespace xferlab::planner {

/// Some heads of one page, or of neighbouring pages if they are merged, as rows.
struct KvSlice {
  Bytes from = 0;  // in the sender's buffer
  Bytes to = 0;
  Bytes width = 0;
  Axis rows;  // one, if the slice has no gaps
};

/// All that one rank sends to another.
struct KvRoute {
  std::size_t sender = 0;
  std::size_t receiver = 0;
  std::vector<KvSlice> slices;
};

/// Gives each receiver each of its heads once. The starts are those of the pages in any sender's buffer, and in any
/// receiver's.
std::vector<KvRoute> kv_routes(const KvReshard& reshard, const std::vector<Bytes>& from_starts,
                               const std::vector<Bytes>& to_starts, bool merge);

/// Of each page on one of `tp` ranks, layer by layer.
std::vector<Bytes> kv_page_sizes(const KvReshard& reshard, std::size_t tp);

/// How many slices the routes have, unless they are merged.
double kv_slice_count(const KvReshard& reshard);

}  // namespace xferlab::planner
