#pragma once

// For the table of keys, and for the engines that add to it.

#include "model/key.hpp"
#include "parser/documents/values.hpp"
#include "parser/setting_values.hpp"

namespace xferlab::parser {

struct About {
  std::string_view name;
  KeyScope scope;
  std::string_view default_value;
  std::string_view help;
};

/// One of the three parts of some settings, or else an engine's own options.
template <class Part, class Whole>
auto& part_of(Whole& whole) {
  if constexpr (std::is_base_of_v<Part, Whole>) {
    return whole;
  } else if constexpr (std::is_const_v<Whole>) {
    return whole.options.template get<Part>();
  } else {
    return whole.options.template edit<Part>();
  }
}

/// Without `write`, a value is saved as the one word that it is shown as.
template <class T, class Part>
Key make_key(const About& about, KeyType type, T Part::* member,
             const std::function<std::type_identity_t<T>(const Node&)>& read,
             const std::function<Value(const std::type_identity_t<T>&)>& show,
             const std::function<Node(const std::type_identity_t<T>&)>& write = {}) {
  constexpr Role kUnlessWork = std::is_same_v<Part, Measurement> ? Role::measurement : Role::method;
  return {about.name,
          type,
          about.scope,
          std::is_same_v<Part, Work> ? Role::work : kUnlessWork,
          about.default_value,
          about.help,
          [member, read](const Node& node, Settings& settings) { part_of<Part>(settings).*member = read(node); },
          [member, show](const Settings& settings) { return show(part_of<Part>(settings).*member); },
          [member, show, write](const Settings& settings) {
            const T& value = part_of<Part>(settings).*member;
            return write ? write(value) : Node::scalar(to_string(show(value)));
          },
          [member](const Settings& from, Settings& to) { part_of<Part>(to).*member = part_of<Part>(from).*member; },
          member};
}

using ReadNumber = std::size_t (*)(const Node&);

template <class Part>
Key number_key(const About& about, std::size_t Part::* member, ReadNumber read, KeyType type = KeyType::count) {
  return make_key(about, type, member, read, show_number);
}

/// One that also takes "auto".
template <class Part>
Key number_key(const About& about, std::optional<std::size_t> Part::* member, ReadNumber read) {
  return make_key(
      about, KeyType::count, member,
      [read](const Node& node) { return is_auto(node) ? std::nullopt : std::optional(read(node)); },
      [](const std::optional<std::size_t>& value) { return value ? Value(*value) : Value(std::string("auto")); });
}

template <class Enum, class Part>
Key keyword_key(const About& about, Enum Part::* member) {
  Key key = make_key(
      about, KeyType::keyword, member, [name = about.name](const Node& node) { return read_keyword<Enum>(node, name); },
      [](Enum value) { return name_of(value); });
  key.words = all_words<Enum>();
  return key;
}

template <class Part>
Key flag_key(const About& about, bool Part::* member) {
  return make_key(about, KeyType::flag, member, read_bool, [](bool flag) { return flag; });
}

/// Adds `method` with the member set to each of the values.
template <class T, class Part>
void vary(const Method& method, T Part::* member, const std::vector<std::type_identity_t<T>>& values,
          std::vector<Method>& out) {
  for (const T& value : values) part_of<Part>(out.emplace_back(method)).*member = value;
}

}  // namespace xferlab::parser
