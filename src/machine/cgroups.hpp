#pragma once

#include <filesystem>
#include <optional>
#include "base/units.hpp"

namespace xferlab::machine {

// The tightest limits of this process's control groups, of either version, and of those above them.

/// Less what the group's programs already hold.
std::optional<Bytes> cgroup_free_bytes(const std::filesystem::path& root);
/// In processors' worth of time.
std::optional<double> cgroup_processors(const std::filesystem::path& root);

}  // namespace xferlab::machine
