#pragma once

// TransferBench times a GPU's transfers on the GPU, and their aggregate on the host. A case has one clock.

#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/results.hpp"
#include "model/topology.hpp"

namespace xferlab::interop::dropin::tb {

/// The figures that a page shows.
enum class Figures : std::uint8_t { none, transfers, transfers_and_aggregate };

/// Gives the GPU's clock to each test whose figures it can take, beside the host's if they include the aggregate.
void use_gpu_clocks(Description& description, const Topology& topology, Figures figures);
/// A line that says whose clock takes the times.
std::string clocks_text(const Description& description);

/// Makes one case of each two that differ in their clock: the host's, with the GPU's times for its transfers. If either
/// has failed, it stands for both.
std::vector<CaseResult> join_clocks(const std::vector<CaseResult>& cases);

}  // namespace xferlab::interop::dropin::tb
