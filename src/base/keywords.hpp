#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace xferlab {

template <class Enum>
struct Keyword {
  Enum value;
  std::string_view word;
};

template <class Enum>
Keyword(Enum, const char*) -> Keyword<Enum>;

// An enum that users read or write has a keywords() overload. A value's first word is its name; later ones are aliases.

template <class Enum>
std::string name_of(Enum value) {
  for (const auto& keyword : keywords(Enum{})) {
    if (keyword.value == value) return std::string(keyword.word);
  }
  return {};
}

template <class Enum>
std::optional<Enum> keyword_value(std::string_view word) {
  const std::string wanted = folded(word);
  for (const auto& keyword : keywords(Enum{})) {
    if (folded(keyword.word) == wanted) return keyword.value;
  }
  return std::nullopt;
}

template <class Enum>
std::vector<std::string> all_words() {
  std::vector<std::string> words;
  for (const auto& keyword : keywords(Enum{})) words.emplace_back(keyword.word);
  return words;
}

}  // namespace xferlab
