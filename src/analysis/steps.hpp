#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace xferlab::analysis {

/// Positions in a series.
using Stretch = std::vector<std::size_t>;

/// Cuts a noisy series into the stretches over which its level holds. A lone spike is in none, except at either end.
/// `error` is the chance of a cut at any one place where the level holds.
std::vector<Stretch> find_stretches(std::span<const double> values, double error);

}  // namespace xferlab::analysis
