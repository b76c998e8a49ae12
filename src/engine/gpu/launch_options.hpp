#pragma once

#include "engine/gpu/runtime.hpp"
#include "model/keywords.hpp"

namespace xferlab {

/// For engines dma, kernel and tdm.
struct LaunchOptions {
  bool graph = false;
};

constexpr auto keywords(BatchOrder /*tag*/) {
  using enum BatchOrder;
  return std::array{Keyword{stream, "stream"}, Keyword{call, "call"}, Keyword{any, "any"}};
}

inline bool is_graph(const EngineOptions& options) { return options.get<LaunchOptions>().graph; }

}  // namespace xferlab
