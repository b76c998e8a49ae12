#include "reporter/schema.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include "model/columns.hpp"
#include "parser/keys.hpp"
#include "reporter/json.hpp"

namespace xferlab::reporter {
namespace {

parser::Json typed(const char* type) { return {{"type", type}}; }
parser::Json any_of(const std::vector<parser::Json>& choices) { return {{"anyOf", choices}}; }
parser::Json list_of(const parser::Json& item) { return {{"type", "array"}, {"items", item}}; }
parser::Json one_or_list(const parser::Json& item) { return any_of({item, list_of(item)}); }
parser::Json map_of(const parser::Json& value) { return {{"type", "object"}, {"additionalProperties", value}}; }
parser::Json matching(const char* pattern) { return {{"type", "string"}, {"pattern", pattern}}; }
parser::Json reference(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
parser::Json whole() { return any_of({{{"type", "integer"}, {"minimum", 0}}, matching("^[0-9]+$")}); }
parser::Json word() { return any_of({typed("string"), typed("number")}); }
parser::Json size() {
  return any_of({whole(), matching(R"(^([0-9.]+ ?([KMGTkmgt]i?)?[Bb]?(\.\.)?){1,2}( ?[xX] ?[0-9]+)?$)")});
}
parser::Json flag() { return any_of({typed("boolean"), {{"enum", {"true", "false", "yes", "no", "on", "off"}}}}); }

parser::Json closed(const parser::Json& properties) {
  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

parser::Json expectations() {
  parser::Json properties;
  for (const Expectation& expectation : all_expectations()) properties[expectation.key()] = word();
  for (const char* option : {"where_known", "allow_noise"}) properties[option] = any_of({typed("boolean"), word()});
  return any_of({closed(properties), {{"const", "none"}}});
}

parser::Json swept(const parser::Json& value) { return one_or_list(any_of({value, matching(R"(\$)")})); }

parser::Json axis() {
  parser::Json map = closed({{"count", swept(whole())}, {"from_pitch", swept(size())}, {"to_pitch", swept(size())}});
  map["required"] = parser::Json::array({"count"});
  return any_of({map, whole(), {{"const", "none"}}});
}

parser::Json blocks() {
  const parser::Json layout = swept({{"enum", all_words<Layout>()}});
  parser::Json map = closed({{"count", swept(whole())},
                             {"from", layout},
                             {"to", layout},
                             {"seed", swept(whole())},
                             {"spread", swept(whole())},
                             {"merge", swept(flag())}});
  return any_of({map, whole(), {{"const", "none"}}});
}

parser::Json single_value(const Key& key) {
  const parser::Json automatic{{"const", "auto"}};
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
    case KeyType::axis:
      return axis();
    case KeyType::kv_cache:
      return any_of({typed("string"), closed({{"config", one_or_list(any_of({typed("string"), typed("object")}))},
                                              {"tp", one_or_list(word())},
                                              {"to_tp", one_or_list(word())},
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
  return expectations();
}

/// The settings of a level, beside its own keys, which take their help from the table.
parser::Json level(parser::Json own, KeyScope scope) {
  for (const auto& key : parser::structure_keys()) {
    if (own.contains(key.name)) own[std::string(key.name)]["description"] = key.help;
  }
  for (const auto& key : parser::all_keys()) {
    if (key.scope < scope) continue;
    const parser::Json value = any_of({single_value(key), matching(R"(\$)")});
    parser::Json& property = own[std::string(key.name)] = scope == KeyScope::test ? one_or_list(value) : value;
    property["description"] = key.help;
    property["default"] = key.default_value;
  }
  return closed(own);
}

parser::Json joined(parser::Json first, const parser::Json& second) {
  first.update(second);
  return first;
}

}  // namespace

std::string description_schema() {
  const parser::Json ends = one_or_list(word());
  const parser::Json each{{"name", word()},
                          {"each", map_of(any_of({{{"enum", parser::each_ranges()}},
                                                  matching(R"(.\.\..|^\$\{)"),
                                                  list_of(any_of({word(), flag()}))}))},
                          {"distinct", flag()}};
  const parser::Json buffer =
      any_of({typed("string"), closed({{"at", typed("string")}, {"chunks", word()}, {"size", word()}})});
  const parser::Json body{{"buffers", map_of(buffer)},
                          {"transfers", one_or_list(any_of({reference("transfer"), reference("step")}))},
                          {"by_size", list_of(level({{"up_to", size()}}, KeyScope::test))}};
  const parser::Json engine{{"enum", parser::find_key("engine")->words}};
  const parser::Json requirements =
      closed({{"gpus", whole()}, {"hosts", whole()}, {"nodes", whole()}, {"engine", engine}, {"without", engine}});
  const parser::Json variants = map_of(any_of({typed("null"), level(body, KeyScope::test)}));

  parser::Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "xferlab description"}};
  schema.update(closed({{"$schema", typed("string")},
                        {"version", {{"const", kFormatVersion}}},
                        {"summary", typed("string")},
                        {"job", typed("string")},
                        {"extends", typed("string")},
                        {"base", typed("string")},
                        {"defaults", level(parser::Json::object(), KeyScope::test)},
                        {"tests", list_of(reference("test"))}}));
  schema["patternProperties"]["^x[-_]"] = true;
  schema["definitions"]["transfer"] = level(joined(each, {{"from", ends},
                                                          {"to", ends},
                                                          {"exchange", list_of(word())},
                                                          {"after", ends},
                                                          {"group", word()},
                                                          {"step", word()}}),
                                            KeyScope::transfer);
  parser::Json& step = schema["definitions"]["step"] =
      level(joined(each, {{"compute", word()}, {"on", word()}, {"after", ends}, {"group", word()}, {"step", word()}}),
            KeyScope::step);
  step["oneOf"] = {{{"required", {"pattern"}}}, {{"required", {"compute", "on"}}}};
  schema["definitions"]["test"] =
      level(joined(joined(each, body),
                   {{"variants", variants}, {"baseline", word()}, {"requires", requirements}, {"per_node", flag()}}),
            KeyScope::test);
  return schema.dump(2) + '\n';
}

std::string keys_text() {
  std::size_t width = 0;
  for (const auto& key : parser::structure_keys()) width = std::max(width, std::string_view(key.name).size());
  for (const auto& key : parser::all_keys()) width = std::max(width, key.name.size());
  std::string text = "Structure\n";
  for (const auto& key : parser::structure_keys())
    text += fmt::format("{:<{}}  {} ({})\n", key.name, width, key.help, key.where);
  text += "\nSettings; a list sweeps one\n";
  for (const auto& key : parser::all_keys()) {
    text += fmt::format("{:<{}}  {} (default: {})\n", key.name, width, key.help, key.default_value);
    if (!key.words.empty()) text += fmt::format("{:<{}}    {}\n", "", width, fmt::join(key.words, ", "));
  }
  return text;
}

}  // namespace xferlab::reporter
