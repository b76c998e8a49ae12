#pragma once

#include "interop/models/attention.hpp"
#include "interop/models/model_config.hpp"

namespace xferlab::interop {

enum class LayerKind : std::uint8_t {
  full,
  sliding,
  chunked,
  indexed,    // full, beside an indexer
  hybrid,     // full, beside a recurrent state
  recurrent,  // Mamba, linear attention or a convolution
  none,       // feed-forward only, or it reads another layer's cache
};
using LayerKinds = std::vector<LayerKind>;

struct ModelLayer {
  LayerKind kind = LayerKind::full;
  LayerCache cache;
  std::optional<LayerCache> index = {};
};

/// Models whose code builds its caches from the config in the same way.
struct ModelFamily {
  std::string_view types;  // values of model_type, less a final "_text"
  std::string_view needs;  // keys whose default in the model's class is not the one that is worked out here
  /// The rule that applies without a list of `layer_types`.
  LayerKinds (*kinds)(ModelConfig& config, std::size_t layers);
  /// For layers that differ from the shape which the common keys give.
  void (*reshape)(ModelConfig& config, std::vector<ModelLayer>& layers) = nullptr;
  std::string_view accepts = {};  // keys that are known to leave the pages as they are
};

/// A config with no model_type is taken at its word. One of an unknown type is refused.
const ModelFamily& family_of_model(const Node* model_type);

/// The items of a list that has one for each layer.
const std::vector<Node>& per_layer(const Node& list, std::size_t layers);

}  // namespace xferlab::interop
