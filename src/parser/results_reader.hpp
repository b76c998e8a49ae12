#pragma once

#include "model/node.hpp"
#include "model/results.hpp"

namespace xferlab {

/// Reads results saved as JSON. Statistics are not read: reports work them out from the samples again.
Results read_results(const Node& root);
/// Tells saved results from a description.
bool holds_results(const Node& root);

}  // namespace xferlab
