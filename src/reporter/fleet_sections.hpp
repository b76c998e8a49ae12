#pragma once

#include "reporter/rows.hpp"

namespace xferlab::reporter {

/// Each case over all nodes, and the nodes ranked.
std::vector<Section> fleet_sections(const Results& results, std::span<const Row> rows);

}  // namespace xferlab::reporter
