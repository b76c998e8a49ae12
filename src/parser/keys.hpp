#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/case_info.hpp"
#include "model/description.hpp"
#include "model/key.hpp"

namespace xferlab::parser {

/// A key that shapes a description and is not a setting.
struct StructureKey {
  std::string_view name;
  std::string_view where;
  std::string_view help;
};

std::span<const StructureKey> structure_keys();
/// Where a key of a description is written, as in "in a transfer"; empty if it is none.
std::string home_of_key(std::string_view name);
/// The words that a name of `each` can range over.
const std::vector<std::string>& each_ranges();

/// In the order in which sweeps nest, outermost first.
std::span<const Key> all_keys();
const Key* find_key(std::string_view name);
/// To another value than its default.
bool is_set(const Key& key, const Settings& settings);
const Settings& default_settings();

/// The column of CaseInfo::settings that shows a key; empty for the keys that have a field of their own.
std::string setting_column(std::string_view key);
bool is_setting_column(std::string_view column);
/// The key whose part a column plays in telling jobs apart. Null for one that follows from the others.
const Key* key_of_column(std::string_view column);
/// For a case that was planned and for one that was saved alike.
Traits traits_of(const Settings& settings, CaseFacts facts);

/// The values that `value` sweeps the key over; one if it does not sweep.
std::vector<Node> sweep_values(const Key& key, const Node& value);

const Assignment* find_assignment(const Layer& layer, std::string_view key);
/// `base` with the assignments of `top` replacing or joining its own. Bounds add up.
Layer overlay(Layer base, const Layer& top);

}  // namespace xferlab::parser
