#pragma once

// The ways that `tune` has measured on this machine.

#include "api/copies/ways.hpp"

namespace xferlab::copies {

/// Nothing if no file is in use, or it has no work that is near enough.
std::optional<Way> tuned_way(const Work& work);
bool has_tuning();

}  // namespace xferlab::copies
