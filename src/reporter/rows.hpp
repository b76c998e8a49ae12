#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/statistics.hpp"
#include "model/results.hpp"
#include "reporter/page.hpp"

namespace xferlab::reporter {

/// A value for each of all_columns().
std::vector<Field> row_fields(Row row);
/// Such as "it takes 1.5 times as long in the slowest fifth of its runs"; empty for a steady case.
std::string unsteady_text(const CaseResult& result);
/// The columns verdict, ratio, ci_low and ci_high.
std::vector<Field> verdict_fields(std::optional<Verdict> verdict, std::optional<double> ratio,
                                  std::optional<Interval> interval);

/// A cell of a table for people; "-" if the row has no such figure.
std::string figure_cell(const Row& row, const ResultColumn& figure);
/// "12.00 us, 87.38 GB/s", or the time of one load.
std::string headline_of(const Summary& summary);
/// Of ranks that all work at once.
bool is_collective(const Row& row);
/// Whether a run is many loads or round trips, of which the time of one matters.
constexpr bool is_timed_by_trip(Pattern pattern) {
  return pattern == Pattern::latency || pattern == Pattern::ping_pong;
}
/// `time_us`, or else the time of one such trip.
const ResultColumn& time_column(Pattern pattern);

/// The columns that say what a case is, which plans and results share.
std::vector<Field> identity_fields(const CaseInfo& info, bool simulated);
/// The settings that any of the rows' tests varies.
std::vector<std::string> swept_columns(std::span<const Row> rows);

/// "local: 8 x NVIDIA H100 (sm_90), 2 NUMA nodes", marked if simulated.
std::string machine_line(const MachineRecord& machine);
/// An empty page headed by that line.
Page machine_page(const MachineRecord& machine);

/// Versions and the like. Of a cluster, each distinct one once.
std::vector<std::string> environment_lines(const MachineRecord& machine);

}  // namespace xferlab::reporter
