#pragma once

#include "model/node.hpp"
#include "model/settings.hpp"

namespace xferlab {

/// "auto", a map from GPUs to maps from peers to engines, or the path of a file in DMA-Latte's format: lines of
/// source,engine,destination.
EngineMap read_engine_map(const Node& node);

}  // namespace xferlab
