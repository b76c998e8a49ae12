#pragma once

#include "base/node.hpp"
#include "executor/engines/sdma/sdma_options.hpp"

namespace xferlab::executor {

/// "auto", a map from GPUs to maps from peers to engines, or the path of a file in DMA-Latte's format: lines of
/// source,engine,destination.
EngineMap read_engine_map(const Node& node);
/// As it would be written in place.
Node write_engine_map(const EngineMap& map);

}  // namespace xferlab::executor
