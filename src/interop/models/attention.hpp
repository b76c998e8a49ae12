#pragma once

#include <optional>

#include "base/node.hpp"

namespace xferlab::interop {

enum class CacheContent : std::uint8_t {
  heads,        // K and V, whose heads the ranks share out
  latent,       // one vector in their place
  index_key,    // of a sparse attention's indexer, in the cache's type
  index_bytes,  // the same, in a format of its own
  given_bytes,
};

/// What one layer keeps of each token. An indexer's keys are a cache of their own, beside their layer's.
struct LayerCache {
  CacheContent content = CacheContent::heads;
  std::size_t length = 0;  // elements of one head's K and V together, or of the vector; else bytes
  std::size_t heads = 1;
  std::optional<std::size_t> window = {};  // if it keeps only so many tokens
  std::size_t key_length = 0;              // the part of a head's `length` that is K

  void set_head_length(std::size_t each) {
    key_length = each;
    length = 2 * each;
  }
};

/// What a Hugging Face config.json says of a model's caches.
struct Attention {
  std::vector<LayerCache> caches;
  std::size_t recurrent_layers = 0;
  std::size_t draft_layers = 0;
  std::optional<Node> dtype;
  std::optional<SourceLocation> quantised;  // where the config provides for a quantised cache
};

/// Refuses a model that it does not wholly understand.
Attention read_attention(const Node& root);

}  // namespace xferlab::interop
