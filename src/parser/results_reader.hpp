#pragma once

#include "model/node.hpp"
#include "model/results.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// Reads results saved as JSON. Statistics are not read: reports work them out from the samples again.
Results read_results(const Node& root);
Results read_results_file(const std::string& path);
/// Like parse_document, but says what is wrong with a report in CSV.
Node parse_saved(const Source& source);
/// Tells saved results from a description.
bool holds_results(const Node& root);

}  // namespace xferlab
