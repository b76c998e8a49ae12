#pragma once

#include <vector>

#include "model/key.hpp"

namespace xferlab::parser {

inline constexpr std::string_view kWindowKey = "window";
inline constexpr std::string_view kStreamKey = "stream";
inline constexpr std::string_view kPaceKey = "pace";

constexpr bool chooses_from_profile(std::string_view key) { return key == kWindowKey || key == kStreamKey; }

/// The settings that choose what is replayed of a profile, and how fast.
std::vector<Key> profile_keys();

}  // namespace xferlab::parser
