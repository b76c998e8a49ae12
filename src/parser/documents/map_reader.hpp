#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/node.hpp"

namespace xferlab::parser {

/// Reads a map key by key, ignoring letter case and '-' for '_'. finish() rejects the keys that nobody asked for.
class MapReader {
 public:
  /// `what` names the map in messages: "a test".
  MapReader(const Node& map, std::string what);

  const Node* find(std::string_view key);
  const Node& need(std::string_view key);
  /// Accepts, without reading them, all keys that start with `prefix`.
  void ignore_prefix(std::string_view prefix);
  /// `home_of` says where a key belongs instead, or gives an empty text.
  void finish(const std::function<std::string(std::string_view)>& home_of = {}) const;

 private:
  const Node* map_;
  std::string what_;
  std::vector<std::string> words_;
  std::vector<bool> taken_;
  std::vector<std::string> known_;
};

}  // namespace xferlab::parser
