#pragma once

#include <optional>

#include "model/node.hpp"

namespace xferlab {

/// What a Hugging Face config.json says of a model's attention. Lengths are in elements.
struct Attention {
  std::size_t full_layers = 0;
  std::vector<std::size_t> windows;  // of each layer that keeps only so many tokens
  std::size_t kv_heads = 1;
  std::size_t head_length = 0;  // of one head's K and V for a token, or of the latent vector
  bool latent = false;          // so every rank holds all of it
  std::optional<Node> dtype;
  std::vector<std::string> notes;  // on what is left out, assumed or not understood
};

Attention read_attention(const Node& config);

}  // namespace xferlab
