#pragma once

#include "base/keywords.hpp"
#include "executor/engines/gpu/runtime.hpp"

namespace xferlab::executor {

/// Shared by the engines that launch work on a GPU. Their capabilities say which of these they take.
struct LaunchOptions {
  bool graph = false;
  std::optional<std::size_t> threads;  // of a block
};

constexpr auto keywords(BatchOrder /*tag*/) {
  using enum BatchOrder;
  return std::array{Keyword{stream, "stream"}, Keyword{call, "call"}, Keyword{any, "any"}};
}

inline bool is_graph(const EngineOptions& options) { return options.get<LaunchOptions>().graph; }

}  // namespace xferlab::executor
