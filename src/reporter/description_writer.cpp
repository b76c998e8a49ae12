#include "reporter/description_writer.hpp"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <filesystem>

#include "model/results.hpp"
#include "parser/assignments.hpp"
#include "parser/documents/source.hpp"
#include "parser/keys.hpp"
#include "reporter/json.hpp"

namespace xferlab::reporter {
namespace {

/// The written file may lie in another folder than the one that named the path.
parser::Json paths_json(const Node& node) {
  const bool is_row =
      node.is_list() && std::ranges::any_of(node.items, [](const Node& item) { return item.is_list(); });
  if (const auto key = std::ranges::find(node.keys, "config", &Node::text); key != node.keys.end()) {
    parser::Json map = node_json(node);
    map[key->text] = paths_json(*(node.items.begin() + (key - node.keys.begin())));
    return map;
  }
  if (node.is_map() || is_row || folded(node.text) == "auto" || folded(node.text) == "none") return node_json(node);
  if (node.is_scalar()) return std::filesystem::absolute(parser::named_path(node.text, node.where)).string();
  parser::Json list = parser::Json::array();
  for (const auto& item : node.items) list.push_back(paths_json(item));
  return list;
}

void add_layer(const Layer& layer, parser::Json& object) {
  for (const Assignment& one : layer) {
    const Node value = parser::as_written(one);
    object[one.key] = parser::find_key(one.key)->file ? paths_json(value) : node_json(value);
  }
}

/// Each alternative of a `Given` or an `EndSpec`.
struct WordOf {
  std::string operator()(const Node& node) const { return node.text; }
  std::string operator()(std::size_t count) const { return std::to_string(count); }
  std::string operator()(const Place& place) const { return to_string(place); }
  std::string operator()(const ChunkRange& range) const { return to_string(range); }
  template <class... Kinds>
  std::string operator()(const std::variant<Kinds...>& any) const {
    return std::visit(*this, any);
  }
};

template <class T>
void add_optional(const char* key, const std::optional<T>& value, parser::Json& object) {
  if (value) object[key] = WordOf()(*value);
}

template <class T>
void add_words(const char* key, const std::vector<T>& values, parser::Json& object) {
  for (const T& value : values) (values.size() == 1 ? object[key] : object[key].emplace_back()) = WordOf()(value);
}

void add_each(const Each& each, parser::Json& object) {
  for (const auto& [name, range] : each.names) object["each"][name] = node_json(range);
  if (each.distinct) object["distinct"] = true;
}

parser::Json transfer_json(const TransferSpec& transfer) {
  parser::Json object = parser::Json::object();
  add_optional("name", transfer.name, object);
  add_each(transfer.each, object);
  add_words("from", transfer.from, object);
  add_words("to", transfer.to, object);
  add_words("exchange", transfer.exchange, object);
  add_optional("compute", transfer.compute, object);
  add_optional("on", transfer.on, object);
  add_words("after", transfer.after, object);
  add_optional("group", transfer.group, object);
  add_optional("step", transfer.step, object);
  add_layer(transfer.settings, object);
  return object;
}

void add_body(const Body& body, parser::Json& object) {
  add_layer(body.settings, object);
  for (const auto& buffer : body.buffers) {
    parser::Json& entry = object["buffers"][buffer.name.text] = {{"at", buffer.at.text}};
    add_optional("chunks", buffer.chunks, entry);
    add_optional("size", buffer.size, entry);
  }
  const bool has_pattern = object.contains("pattern") && object["pattern"] != "none";
  if (!has_pattern) {
    object.erase("pattern");
    for (const auto& transfer : body.transfers) object["transfers"].push_back(transfer_json(transfer));
  }
  for (const auto& rule : body.by_size) {
    parser::Json& entry = object["by_size"].emplace_back(parser::Json::object());
    if (rule.up_to) entry["up_to"] = format_size(*rule.up_to);
    add_layer(rule.settings, entry);
  }
}

parser::Json test_json(const Test& test) {
  parser::Json object{{"name", test.name}};
  const Requirements& needs = test.requirements;
  if (needs.gpus != 0) object["requires"]["gpus"] = needs.gpus;
  if (needs.hosts != 0) object["requires"]["hosts"] = needs.hosts;
  if (needs.nodes != 0) object["requires"]["nodes"] = needs.nodes;
  if (needs.engine) object["requires"]["engine"] = name_of(needs.engine);
  if (needs.without) object["requires"]["without"] = name_of(needs.without);
  if (test.per_node) object["per_node"] = true;
  add_each(test.each, object);
  add_body(test.body, object);
  for (const auto& variant : test.variants)
    add_body(variant.body, object["variants"][variant.name] = parser::Json::object());
  add_optional("baseline", test.baseline, object);
  return object;
}

/// `in_list` says that the value is an item of a list below the tests.
void emit(YAML::Emitter& out, const parser::Json& value, int depth, bool in_list) {
  const bool flat = std::ranges::none_of(value, [](const parser::Json& item) { return item.is_structured(); });
  if (value.is_structured() && depth > 2 && (flat || in_list)) out << YAML::Flow;
  if (value.is_object()) {
    out << YAML::BeginMap;
    for (const auto& member : value.items()) {
      out << YAML::Key;
      emit(out, member.key(), depth, false);
      out << YAML::Value;
      emit(out, member.value(), depth + 1, false);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << YAML::BeginSeq;
    for (const auto& item : value) emit(out, item, depth + 1, true);
    out << YAML::EndSeq;
  } else {
    // The emitter would leave a carriage return bare, and it would not read back.
    if (value.is_string() && value.get<std::string>().find('\r') != std::string::npos) out << YAML::DoubleQuoted;
    out << (value.is_string() ? value.get<std::string>() : value.dump());
  }
}

}  // namespace

parser::Json node_json(const Node& node) {
  if (node.is_scalar()) return node.text;
  parser::Json value = node.is_map() ? parser::Json::object() : parser::Json::array();
  for (std::size_t i = 0; i < node.items.size(); ++i)
    (node.is_map() ? value[node.keys[i].text] : value[i]) = node_json(node.items[i]);
  return value;
}

parser::Json description_json(const Description& description) {
  parser::Json document{{"version", kFormatVersion}, {"tests", parser::Json::array()}};
  for (const auto& test : description.tests) document["tests"].push_back(test_json(test));
  return document;
}

std::string yaml_text(const parser::Json& description) {
  YAML::Emitter out;
  emit(out, description, 0, false);
  return fmt::format("{}\n", out.c_str());
}

std::string description_yaml(const Description& description) { return yaml_text(description_json(description)); }

}  // namespace xferlab::reporter
