#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/node.hpp"
#include "base/units.hpp"

namespace xferlab {

/// Pages of one size. A page holds some tokens of one layer, K and V together.
struct KvPages {
  Bytes bytes = 0;
  std::size_t count = 0;
};

/// How the ranks share out the pages of one layer. A page is its parts, one after another.
struct KvLayer {
  /// Each row holds this much of each of a rank's heads.
  struct Part {
    Bytes rows = 1;
    Bytes head_bytes = 0;
  };

  std::size_t pages = 0;
  std::size_t heads = 1;  // over all ranks. Those that are never parted count as one
  std::vector<Part> parts;

  [[nodiscard]] std::size_t heads_held(std::size_t tp) const { return std::max<std::size_t>(1, heads / tp); }
};

/// A move from all the ranks of one degree of tensor parallelism to all those of another.
struct KvReshard {
  std::size_t from_tp = 1;
  std::size_t to_tp = 1;
  std::vector<KvLayer> layers;
};

/// The KV cache of one request, on one tensor-parallel rank.
struct KvCache {
  std::uint64_t tokens = 0;
  Bytes token_bytes = 0;                     // over all layers, while the token is within every window
  std::vector<KvPages> pages;                // each size once, and the largest first
  std::vector<std::string> notes;            // the working
  Node written;                              // the value of the key, as it reads back
  std::shared_ptr<const SourceText> config;  // unless it was written in place
  std::optional<KvReshard> reshard;          // if so, the rest is of a sender

  [[nodiscard]] std::size_t page_count() const {
    std::size_t count = 0;
    for (const KvPages& some : pages) count += some.count;
    return count;
  }
};

}  // namespace xferlab
