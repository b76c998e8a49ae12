#include "planner/cases/case.hpp"

#include <fmt/format.h>
#include "parser/keys.hpp"

namespace xferlab::planner {

std::string Case::id(Bytes size) const {
  std::string text = test + (variant.empty() ? "" : "/" + variant);
  for (const auto& [name, value] : bindings) text += fmt::format("/{}={}", name, value);
  if (pair) text += fmt::format("/pair={}-{}", pair->from, pair->to);
  text += "/size=" + format_size(size);
  for (const Key* key : swept) {
    std::string value = to_string(key->show(settings));
    std::erase(value, ' ');
    std::ranges::replace(value, ',', '+');
    if (key->name != "size") text += fmt::format("/{}={}", key->name, value);
  }
  return text;
}

Blocks blocks_of(const Method& method) {
  Blocks blocks = method.blocks;
  for (const Key& key : parser::all_keys()) {
    if (key.implied_blocks != nullptr && blocks.count == 0) blocks.count = key.implied_blocks(method);
  }
  return blocks;
}

const Settings& TransferSettings::of(std::size_t entry) {
  const Amendment* own = point_->listed ? point_->listed->own_settings[entry].get() : nullptr;
  if (own == applied_) return settings_;
  applied_ = own;
  settings_ = point_->settings;
  if (own != nullptr) own->apply(settings_);
  blocks_ = blocks_of(settings_);
  return settings_;
}

}  // namespace xferlab::planner
