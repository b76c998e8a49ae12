#include "reporter/formats.hpp"

#include <algorithm>

namespace xferlab::reporter {

std::optional<Format> find_format(std::string_view word, std::span<const Format> allowed) {
  const auto format = keyword_value<Format>(word);
  return format && std::ranges::find(allowed, *format) != allowed.end() ? format : std::nullopt;
}

std::vector<std::string> format_names(std::span<const Format> formats) {
  std::vector<std::string> names;
  names.reserve(formats.size());
  for (const Format format : formats) names.push_back(name_of(format));
  return names;
}

Format format_named(std::string_view word, std::span<const Format> allowed) {
  if (const auto format = find_format(word, allowed)) return *format;
  throw InputError("this command has no format '" + std::string(word) + "'" + suggestion(word, format_names(allowed)));
}

}  // namespace xferlab::reporter
