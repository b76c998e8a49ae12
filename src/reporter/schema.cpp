#include "reporter/schema.hpp"

#include <fmt/ranges.h>
#include "model/columns.hpp"
#include "parser/keys.hpp"
#include "reporter/json.hpp"

namespace xferlab {
namespace {

Json typed(const char* type) { return {{"type", type}}; }
Json any_of(const std::vector<Json>& choices) { return {{"anyOf", choices}}; }
Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json one_or_list(const Json& item) { return any_of({item, list_of(item)}); }
Json map_of(const Json& value) { return {{"type", "object"}, {"additionalProperties", value}}; }
Json matching(const char* pattern) { return {{"type", "string"}, {"pattern", pattern}}; }
Json reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Json whole() { return any_of({{{"type", "integer"}, {"minimum", 0}}, matching("^[0-9]+$")}); }
Json word() { return any_of({typed("string"), typed("number")}); }
Json size() { return any_of({whole(), matching(R"(^([0-9.]+ ?([KMGTkmgt]i?)?[Bb]?(\.\.)?){1,2}( ?[xX] ?[0-9]+)?$)")}); }
Json flag() { return any_of({typed("boolean"), {{"enum", {"true", "false", "yes", "no", "on", "off"}}}}); }

Json closed(const Json& properties) {
  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

Json bounds() {
  Json properties;
  for (const Bound& bound : all_bounds()) properties[bound.key()] = word();
  properties["where_known"] = any_of({typed("boolean"), word()});
  return any_of({closed(properties), {{"const", "none"}}});
}

Json blocks() {
  const auto swept = [](const Json& value) { return one_or_list(any_of({value, matching(R"(\$)")})); };
  const Json layout = swept({{"enum", all_words<Layout>()}});
  Json map = closed({{"count", swept(whole())},
                     {"from", layout},
                     {"to", layout},
                     {"seed", swept(whole())},
                     {"spread", swept(whole())},
                     {"merge", swept(flag())}});
  return any_of({map, whole(), {{"const", "none"}}});
}

Json single_value(const Key& key) {
  const Json automatic{{"const", "auto"}};
  switch (key.type) {
    case KeyType::size:
    case KeyType::offset:
      return size();
    case KeyType::count:
      return key.default_value == "auto" ? any_of({whole(), automatic}) : whole();
    case KeyType::stride:
      return any_of({whole(), {{"const", "node"}}});
    case KeyType::flag:
      return flag();
    case KeyType::time:
      return matching("^[0-9.]+ ?(ns|us|ms|s|min|h)$");
    case KeyType::keyword:
      return {{"enum", key.words}};
    case KeyType::device:
      return matching("^((node[0-9]+/)?(gpu|host)[0-9]+|auto|source|destination)$");
    case KeyType::ranks:
      return any_of({whole(), one_or_list(typed("string"))});
    case KeyType::numbers:
      return any_of({one_or_list(whole()), automatic});
    case KeyType::fit:
      return any_of({flag(), closed({{"host", size()}})});
    case KeyType::device_map:
      return any_of({typed("string"), map_of(map_of(whole()))});
    case KeyType::matrix:
      return any_of({typed("string"), list_of(list_of(size()))});
    case KeyType::blocks:
      return blocks();
    case KeyType::kv_cache:
      return any_of({typed("string"), closed({{"config", one_or_list(any_of({typed("string"), typed("object")}))},
                                              {"tp", one_or_list(word())},
                                              {"page", one_or_list(word())},
                                              {"tokens", one_or_list(word())},
                                              {"dtype", one_or_list(word())}})});
    case KeyType::folders:
    case KeyType::word:
    case KeyType::fraction:
      return word();
    case KeyType::expect:
      break;
  }
  return bounds();
}

/// The settings of a level, beside its own keys, which take their help from the table.
Json level(Json own, KeyScope scope) {
  for (const auto& key : structure_keys()) {
    if (own.contains(key.name)) own[std::string(key.name)]["description"] = key.help;
  }
  for (const auto& key : all_keys()) {
    if (scope == KeyScope::transfer && key.scope != scope) continue;
    const Json value = any_of({single_value(key), matching(R"(\$)")});
    Json& property = own[std::string(key.name)] = scope == KeyScope::test ? one_or_list(value) : value;
    property["description"] = key.help;
    property["default"] = key.default_value;
  }
  return closed(own);
}

Json joined(Json first, const Json& second) {
  first.update(second);
  return first;
}

}  // namespace

std::string description_schema() {
  const Json ends = one_or_list(word());
  const Json each{
      {"name", word()},
      {"each", map_of(any_of({{{"enum", each_ranges()}}, matching(R"(.\.\..)"), list_of(any_of({word(), flag()}))}))},
      {"distinct", flag()}};
  const Json buffer =
      any_of({typed("string"), closed({{"at", typed("string")}, {"chunks", word()}, {"size", word()}})});
  const Json body{{"buffers", map_of(buffer)},
                  {"transfers", one_or_list(reference("transfer"))},
                  {"by_size", list_of(level({{"up_to", size()}}, KeyScope::test))}};
  const Json engine{{"enum", find_key("engine")->words}};
  const Json requirements =
      closed({{"gpus", whole()}, {"hosts", whole()}, {"nodes", whole()}, {"engine", engine}, {"without", engine}});
  const Json variants = map_of(any_of({typed("null"), level(body, KeyScope::test)}));

  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "xferlab description"}};
  schema.update(closed({{"$schema", typed("string")},
                        {"version", {{"const", kFormatVersion}}},
                        {"summary", typed("string")},
                        {"job", typed("string")},
                        {"extends", typed("string")},
                        {"base", typed("string")},
                        {"defaults", level(Json::object(), KeyScope::test)},
                        {"tests", list_of(reference("test"))}}));
  schema["patternProperties"]["^x[-_]"] = true;
  schema["definitions"]["transfer"] = level(joined(each, {{"from", ends},
                                                          {"to", ends},
                                                          {"exchange", list_of(word())},
                                                          {"after", ends},
                                                          {"group", word()},
                                                          {"step", word()}}),
                                            KeyScope::transfer);
  schema["definitions"]["test"] =
      level(joined(joined(each, body), {{"variants", variants}, {"baseline", word()}, {"requires", requirements}}),
            KeyScope::test);
  return schema.dump(2) + '\n';
}

std::string keys_text() {
  std::string text = "Structure\n";
  for (const auto& key : structure_keys()) text += fmt::format("{:<15}{} ({})\n", key.name, key.help, key.where);
  text += "\nSettings; a list sweeps one\n";
  for (const auto& key : all_keys()) {
    text += fmt::format("{:<15}{} (default: {})\n", key.name, key.help, key.default_value);
    if (!key.words.empty()) text += fmt::format("{:<17}{}\n", "", fmt::join(key.words, ", "));
  }
  return text;
}

}  // namespace xferlab
