#include "parser/presets.hpp"

#include "base/text.hpp"

namespace xferlab::parser {

std::string_view preset_alias(std::string_view name) {
  if (name == "all-gather") return "ag";
  if (name == "all-to-all") return "aa";
  return {};
}

std::optional<Preset> find_preset(std::string_view name) {
  const std::string wanted = folded(name);
  for (const auto& preset : all_presets()) {
    if (!wanted.empty() && (wanted == folded(preset.name) || wanted == preset_alias(preset.name))) return preset;
  }
  return std::nullopt;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const auto& preset : all_presets()) names.emplace_back(preset.name);
  return names;
}

}  // namespace xferlab::parser
