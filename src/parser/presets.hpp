#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xferlab::parser {

struct Preset {
  std::string_view name;
  std::string_view text;
};

/// The files of presets/, which the build embeds.
std::span<const Preset> all_presets();

/// By name or alias.
std::optional<Preset> find_preset(std::string_view name);
/// Empty if the preset has none.
std::string_view preset_alias(std::string_view name);
std::vector<std::string> preset_names();

}  // namespace xferlab::parser
