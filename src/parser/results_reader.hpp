#pragma once

#include "model/results.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// Reads results saved as JSON. Statistics are not read: reports work them out from the samples again.
Results read_results(const Source& source);

}  // namespace xferlab
