#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.hpp"

namespace xferlab {

/// A located piece of a YAML or JSON document. Both spellings become this, so they have one meaning.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string text;
  bool quoted = false;
  std::vector<Node> keys;   // of a map, in step with `items`
  std::vector<Node> items;  // of a list, or a map's values
  SourceLocation where;

  static Node scalar(std::string text, SourceLocation where = {}) {
    Node node;
    node.kind = Kind::scalar;
    node.text = std::move(text);
    node.where = std::move(where);
    return node;
  }

  static Node list(std::vector<Node> items = {}) {
    Node node;
    node.kind = Kind::list;
    node.items = std::move(items);
    return node;
  }

  /// Makes it a map, with one more member.
  void add(std::string key, Node value) {
    kind = Kind::map;
    keys.push_back(scalar(std::move(key), where));
    items.push_back(std::move(value));
  }

  [[nodiscard]] bool is_null() const { return kind == Kind::null; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }
};

}  // namespace xferlab
