#pragma once

// Test data in the host's memory, on several threads if there is enough to pay for them.

#include "machine/placed_extent.hpp"

namespace xferlab::machine {

void fill_host(PlacedExtents extents);
std::optional<ExtentDamage> first_host_damage(PlacedExtents extents);

}  // namespace xferlab::machine
