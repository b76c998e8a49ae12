#pragma once

// The members of saved results. One that is missing reads as empty, and one that this version does not know is passed
// over, since later releases add members within one format version.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/keywords.hpp"
#include "model/settings.hpp"
#include "parser/documents/json.hpp"
#include "parser/documents/map_reader.hpp"

namespace xferlab::parser {

void add_fields(Json& object, const std::vector<Field>& fields);
Json fields_json(const std::vector<Field>& fields);

std::string read_string(const Node& node);
std::uint64_t read_whole(const Node& node);
Value read_value(const Node& node);
std::vector<Field> read_fields(const Node& node);

/// Null if it is missing or null.
const Node* saved_value(MapReader& map, std::string_view key);
std::string saved_text(MapReader& map, std::string_view key);
bool saved_flag(MapReader& map, std::string_view key);
std::optional<double> saved_number(MapReader& map, std::string_view key);

/// A word of a later release counts as none.
template <class Enum>
std::optional<Enum> saved_keyword(MapReader& map, std::string_view key) {
  return keyword_value<Enum>(saved_text(map, key));
}

template <class Read>
auto saved_list(MapReader& map, std::string_view key, Read read) {
  std::vector<decltype(read(Node{}))> values;
  const Node* node = saved_value(map, key);
  if (node == nullptr) return values;
  if (!node->is_list()) throw InputError(node->where, "'" + std::string(key) + "' must be a list");
  values.reserve(node->items.size());
  for (const auto& item : node->items) values.push_back(read(item));
  return values;
}

}  // namespace xferlab::parser
