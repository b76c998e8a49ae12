#pragma once

#include <span>

#include "reporter/page.hpp"
#include "reporter/rows.hpp"

namespace xferlab::reporter {

/// The rates of the largest size by source and destination, if each pair of many has exactly one row there.
std::optional<HeatMap> link_map(std::span<const Row> rows);

/// The charts of one test. `labels` are the columns that tell its rows apart.
std::vector<Figure> test_figures(std::span<const Row> rows, const Grid& labels);

}  // namespace xferlab::reporter
