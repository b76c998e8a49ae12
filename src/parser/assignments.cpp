#include "parser/assignments.hpp"

namespace xferlab::parser {
namespace {

Node one_or_list(std::vector<Node> items) {
  return items.size() == 1 ? std::move(items.front()) : Node::list(std::move(items));
}

}  // namespace

Assignment assign_option(std::string key, const std::vector<Value>& values, const SourceLocation& where) {
  std::vector<Node> items;
  items.reserve(values.size());
  for (const Value& value : values) items.push_back(Node::scalar(to_string(value), where));
  return {std::move(key), one_or_list(std::move(items))};
}

Layer layer_of(const Amendment& amendment) {
  const auto values = std::make_shared<const Settings>(amendment.values);
  Layer layer;
  for (const Key* key : amendment.keys) {
    const Setter copy = [key, values](Settings& settings) { key->copy(*values, settings); };
    layer.emplace_back(std::string(key->name), std::vector{copy}, SourceLocation{});
  }
  return layer;
}

bool has_variable(const Node& node) {
  return node.text.find('$') != std::string::npos ||
         std::ranges::any_of(node.items, [](const Node& item) { return has_variable(item); });
}

bool has_variable(const Assignment& assignment) {
  const Node* written = assignment.written();
  return written != nullptr && has_variable(*written);
}

std::vector<Setter> values_of(const Assignment& assignment) {
  const Node* written = assignment.written();
  if (written == nullptr) return std::get<std::vector<Setter>>(assignment.value);
  const Key* key = find_key(assignment.key);
  std::vector<Setter> setters;
  for (Node& item : sweep_values(*key, *written))
    setters.emplace_back([key, node = std::move(item)](Settings& settings) { key->read(node, settings); });
  return setters;
}

Node as_written(const Assignment& assignment) {
  if (const Node* written = assignment.written()) return *written;
  std::vector<Node> items;
  for (const Setter& set : values_of(assignment)) {
    Settings settings;
    set(settings);
    items.push_back(find_key(assignment.key)->write(settings));
  }
  return one_or_list(std::move(items));
}

}  // namespace xferlab::parser
