#pragma once

#include <functional>
#include <map>
#include <ranges>
#include <vector>

namespace xferlab::reporter {

/// The addresses of the items, by a key, in the order in which the keys first appear.
template <class Items, class KeyOf>
auto group_by(const Items& items, const KeyOf& key_of) {
  using Item = std::ranges::range_value_t<Items>;
  std::vector<std::vector<const Item*>> groups;
  std::map<std::remove_cvref_t<std::invoke_result_t<KeyOf, const Item&>>, std::size_t> numbers;
  for (const Item& item : items) {
    const auto [entry, fresh] = numbers.try_emplace(std::invoke(key_of, item), groups.size());
    (fresh ? groups.emplace_back() : groups[entry->second]).push_back(&item);
  }
  return groups;
}

}  // namespace xferlab::reporter
