#pragma once

// What the programs of nccl-tests and rccl-tests print, such as all_reduce_perf.

#include "model/results.hpp"
#include "parser/source.hpp"

namespace xferlab {

/// Whether it has their opening line or their table's heading.
bool is_nccl_tests_log(const SourceText& source);

/// A case for each collective, type and size, with one round. Throws InputError where the log does not say what ran.
Results read_nccl_tests_log(const Source& source);

}  // namespace xferlab
