#include "parser/documents/map_reader.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace xferlab::parser {

MapReader::MapReader(const Node& map, std::string what) : map_(&map), what_(std::move(what)), taken_(map.keys.size()) {
  if (!map.is_map()) {
    const bool no_break = map.text.find("\xC2\xA0") != std::string::npos;
    throw InputError(map.where, fmt::format("{} must be a map of keys and values{}", what_,
                                            no_break ? "; this has a no-break space where a space belongs" : ""));
  }
  for (const auto& key : map.keys) words_.push_back(folded(key.text));
}

const Node* MapReader::find(std::string_view key) {
  known_.emplace_back(key);
  const Node* value = nullptr;
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] != key) continue;
    if (value != nullptr) {
      throw InputError(map_->keys[i].where,
                       fmt::format("duplicate key '{}', first given on line {}", key, value->where.line));
    }
    taken_[i] = true;
    value = &map_->items[i];
  }
  return value;
}

const Node& MapReader::need(std::string_view key) {
  if (const Node* value = find(key)) return *value;
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (!taken_[i] && nearest_word(words_[i], {std::string(key)})) {
      throw InputError(map_->keys[i].where,
                       fmt::format("unknown key '{}' in {}; did you mean '{}'?", map_->keys[i].text, what_, key));
    }
  }
  throw InputError(map_->where, fmt::format("{} needs '{}'", what_, key));
}

void MapReader::ignore_prefix(std::string_view prefix) {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (words_[i].starts_with(prefix)) taken_[i] = true;
  }
}

void MapReader::finish(const std::function<std::string(std::string_view)>& home_of) const {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (taken_[i]) continue;
    const Node& key = map_->keys[i];
    if (const std::string home = home_of ? home_of(words_[i]) : ""; !home.empty())
      throw InputError(key.where, fmt::format("unknown key '{}' in {}; it belongs {}", key.text, what_, home));
    // In {size: 1,5M} the comma ends the value, and the rest arrives here as a key.
    const bool decimal_comma = map_->items[i].is_null() && key.text.find_first_of("0123456789") == 0;
    const std::string hint =
        decimal_comma ? "; if this follows a decimal comma, write a point" : suggestion(key.text, known_);
    throw InputError(key.where, fmt::format("unknown key '{}' in {}{}", key.text, what_, hint));
  }
}

}  // namespace xferlab::parser
