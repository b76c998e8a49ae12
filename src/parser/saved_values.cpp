#include "parser/saved_values.hpp"

#include <variant>

#include "base/text.hpp"
#include "parser/documents/values.hpp"

namespace xferlab::parser {

const Node* saved_value(MapReader& map, std::string_view key) {
  const Node* node = map.find(key);
  return node == nullptr || node->is_null() ? nullptr : node;
}

std::string saved_text(MapReader& map, std::string_view key) {
  const Node* node = saved_value(map, key);
  return node != nullptr ? read_text(*node, "text") : "";
}

bool saved_flag(MapReader& map, std::string_view key) {
  const Node* node = saved_value(map, key);
  return node != nullptr && read_bool(*node);
}

std::optional<double> saved_number(MapReader& map, std::string_view key) {
  const Node* node = saved_value(map, key);
  return node != nullptr ? std::optional(read_number(*node)) : std::nullopt;
}

std::string read_string(const Node& node) { return read_text(node, "text"); }

std::uint64_t read_whole(const Node& node) {
  if (const auto number = to_unsigned(read_text(node, "a whole number"))) return *number;
  return read_bytes(node);
}

Value read_value(const Node& node) {
  if (node.is_null()) return {};
  const std::string& word = read_text(node, "a single value");
  if (node.quoted) return word;
  if (word == "true" || word == "false") return word == "true";
  if (const auto whole = to_unsigned(word)) return *whole;
  if (const auto number = to_double(word)) return *number;
  return word;
}

std::vector<Field> read_fields(const Node& node) {
  if (!node.is_map()) throw InputError(node.where, "expected a map of names and values");
  std::vector<Field> fields;
  fields.reserve(node.keys.size());
  for (std::size_t i = 0; i < node.keys.size(); ++i) fields.push_back({node.keys[i].text, read_value(node.items[i])});
  return fields;
}

void add_fields(Json& object, const std::vector<Field>& fields) {
  for (const auto& field : fields) {
    Json& member = object[field.name];
    std::visit(
        [&member]<class Held>(const Held& held) {
          if constexpr (!std::is_same_v<Held, std::monostate>) member = held;
        },
        field.value);
  }
}

Json fields_json(const std::vector<Field>& fields) {
  Json object = Json::object();
  add_fields(object, fields);
  return object;
}

}  // namespace xferlab::parser
