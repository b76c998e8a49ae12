#pragma once

#include "cli/output.hpp"

namespace xferlab::cli {

/// TransferBench's variables for its layout apply to that format, and are recorded.
void write_results(Results& results, Outputs& outputs, const Options& options);
/// For a description of TransferBench's, where those variables are set and the format is another.
void warn_of_idle_layout(const Outputs& outputs);

}  // namespace xferlab::cli
