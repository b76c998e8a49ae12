#pragma once

#include "reporter/rows.hpp"

#include <span>
#include <vector>

namespace xferlab::reporter {

/// The fastest row of each job, over all tests, where collectives have too many rows to take in. Otherwise none.
std::vector<Row> fastest_rows(std::span<const Row> rows);

}  // namespace xferlab::reporter
