#pragma once

#include <memory>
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

/// The KV cache of one request, on one tensor-parallel rank.
struct KvCache {
  std::uint64_t tokens = 0;
  Bytes token_bytes = 0;                     // over all layers, while the token is within every window
  std::vector<KvPages> pages;                // each size once, and the largest first
  std::vector<std::string> notes;            // the working
  Node written;                              // the value of the key, as it reads back
  std::shared_ptr<const SourceText> config;  // unless it was written in place

  [[nodiscard]] std::size_t page_count() const {
    std::size_t count = 0;
    for (const KvPages& some : pages) count += some.count;
    return count;
  }
};

}  // namespace xferlab
