#pragma once

#include "interop/transferbench/grammar.hpp"
#include "model/description.hpp"
#include "model/topology.hpp"

namespace xferlab::interop::transferbench {

/// Adds a transfer to `test` for every combination of the term's wildcards: sources vary slowest, then destinations,
/// then the executor. Gives each as TransferBench writes it, as in G0->D0.2->G1G2.
std::vector<std::string> add_transfers(const TransferTerm& term, const Topology& topology, Test& test);

}  // namespace xferlab::interop::transferbench
