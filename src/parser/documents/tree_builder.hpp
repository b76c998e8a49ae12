#pragma once

#include <vector>

#include "base/node.hpp"

namespace xferlab::parser {

/// Builds a Node from the events of the YAML or the JSON library. In a map, keys and values arrive in turn.
class TreeBuilder {
 public:
  void open(Node::Kind kind, SourceLocation where);
  /// Ends the innermost list or map; the caller passes it on to add().
  Node close();
  void add(Node node);
  Node finish() { return std::move(root_); }

  /// Whether the next node is an item of the list under this key of the top map.
  [[nodiscard]] bool is_in_list(std::string_view key) const {
    return open_.size() == 2 && open_[0].is_map() && open_[1].is_list() && open_[0].keys.back().text == key;
  }
  [[nodiscard]] std::size_t depth() const { return open_.size(); }

 private:
  std::vector<Node> open_;
  Node root_;
};

}  // namespace xferlab::parser
