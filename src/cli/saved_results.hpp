#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/comparison.hpp"
#include "cli/commands.hpp"

namespace xferlab {

/// The results that some words name: files, folders of .json files, lists with commas, or patterns with '*'. Nothing if
/// there is one word and it is not saved results. --only applies.
std::optional<ComparisonSide> read_saved(const std::vector<std::string>& words, const Options& options);

/// "3%" or "0.03"; the default if it is empty.
double read_threshold(const std::string& text);

}  // namespace xferlab
