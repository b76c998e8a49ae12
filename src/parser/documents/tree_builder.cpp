#include "parser/documents/tree_builder.hpp"

#include <fmt/format.h>

#include <map>

#include "model/limits.hpp"

namespace xferlab::parser {
namespace {

void reject_repeated_keys(const Node& map) {
  std::map<std::string_view, const Node*> seen;
  for (const auto& key : map.keys) {
    const auto [earlier, fresh] = seen.emplace(key.text, &key);
    if (!fresh) {
      throw InputError(
          key.where, fmt::format("duplicate key '{}', first given on line {}", key.text, earlier->second->where.line));
    }
  }
}

}  // namespace

void TreeBuilder::open(Node::Kind kind, SourceLocation where) {
  if (open_.size() == limits::kNesting) {
    throw InputError(where, fmt::format("nesting is over the limit of {} levels", limits::kNesting));
  }
  Node& node = open_.emplace_back();
  node.kind = kind;
  node.where = std::move(where);
}

Node TreeBuilder::close() {
  Node node = std::move(open_.back());
  open_.pop_back();
  reject_repeated_keys(node);
  return node;
}

void TreeBuilder::add(Node node) {
  if (open_.empty()) {
    root_ = std::move(node);
    return;
  }
  Node& parent = open_.back();
  if (parent.is_map() && parent.keys.size() == parent.items.size()) {
    if (!node.is_scalar()) throw InputError(node.where, "a key must be a word");
    parent.keys.push_back(std::move(node));
    return;
  }
  // A missing value has no text of its own, and the library places it at whatever comes next.
  if (parent.is_map() && node.is_null()) node.where = parent.keys.back().where;
  parent.items.push_back(std::move(node));
}

}  // namespace xferlab::parser
