#pragma once

// Settings of a test that the program builds itself, and the one way to ask what any setting's values are.

#include <algorithm>
#include <stdexcept>

#include "parser/keys.hpp"

namespace xferlab::parser {

/// The key of a member of Work, Method or Measurement.
template <class T, class Part>
const Key& key_of(T Part::* member) {
  for (const Key& key : all_keys()) {
    const auto* own = std::any_cast<T Part::*>(&key.member);
    if (own != nullptr && *own == member) return key;
  }
  throw std::logic_error("a setting has no key");
}

/// Sweeps a setting over the values. The planner takes them as they are, so the caller checks any that a user gave.
template <class T, class Part, class Values = std::vector<T>>
Assignment assign_each(T Part::* member, const Values& values, const SourceLocation& where = {}) {
  std::vector<Setter> setters;
  setters.reserve(values.size());
  for (const auto& value : values)
    setters.emplace_back([member, value](Settings& settings) { settings.*member = value; });
  return {std::string(key_of(member).name), std::move(setters), where};
}

template <class T, class Part>
Assignment assign(T Part::* member, const std::type_identity_t<T>& value, const SourceLocation& where = {}) {
  return assign_each(member, {value}, where);
}

/// Sweeps one of an engine's own keys. Only that engine knows their types and limits, so its reader takes the values.
Assignment assign_option(std::string key, const std::vector<Value>& values, const SourceLocation& where = {});

/// An assignment for each of its keys.
Layer layer_of(const Amendment& amendment);

/// Whether a `$name` is anywhere in it.
bool has_variable(const Node& node);
bool has_variable(const Assignment& assignment);

/// The values that it sweeps its key over; one if it does not sweep. Its `$names` must have been replaced.
std::vector<Setter> values_of(const Assignment& assignment);

/// What the layer gives a setting, if that is one value whatever the case.
template <class T, class Part>
std::optional<T> value_in(const Layer& layer, T Part::* member) {
  const Assignment* assignment = find_assignment(layer, key_of(member).name);
  if (assignment == nullptr || has_variable(*assignment)) return std::nullopt;
  const std::vector<Setter> values = values_of(*assignment);
  if (values.size() != 1) return std::nullopt;
  Settings settings;
  values.front()(settings);
  return settings.*member;
}

/// Its value as a description has it, or would.
Node as_written(const Assignment& assignment);

}  // namespace xferlab::parser
