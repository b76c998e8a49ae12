#pragma once

// Whether several files of results are whole, and true reruns of one another.

#include <span>
#include <vector>

#include "analysis/environments.hpp"

namespace xferlab::analysis {

/// Throws InputError unless the files can be reruns: of one machine, and none a copy of another.
void require_reruns(std::span<const NamedResults> runs);
void require_no_copies(std::span<const NamedResults> runs);

/// Adds a finding for each run that ended early, or lacks cases that its reruns have.
void find_gaps(std::span<const NamedResults> runs, std::vector<Finding>& findings);

}  // namespace xferlab::analysis
