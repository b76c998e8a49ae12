#pragma once

#include <vector>

#include "model/node.hpp"

namespace xferlab {

/// Builds a Node from the events of the YAML or the JSON library. In a map, keys and values arrive in turn.
class TreeBuilder {
 public:
  void open(Node::Kind kind, SourceLocation where);
  /// Ends the innermost list or map; the caller passes it on to add().
  Node close();
  void add(Node node);
  Node finish() { return std::move(root_); }

  [[nodiscard]] std::size_t depth() const { return open_.size(); }

 private:
  std::vector<Node> open_;
  Node root_;
};

}  // namespace xferlab
