#pragma once

#include "model/description.hpp"
#include "model/topology.hpp"
#include "parser/transferbench/grammar.hpp"

namespace xferlab::transferbench {

/// Adds a transfer to `test` for every combination of the term's wildcards: sources vary slowest, then destinations,
/// then the executor.
void add_transfers(const TransferTerm& term, const Topology& topology, Test& test);

}  // namespace xferlab::transferbench
