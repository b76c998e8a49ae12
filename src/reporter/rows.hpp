#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/statistics.hpp"
#include "model/results.hpp"
#include "reporter/page.hpp"

namespace xferlab {

/// A case with its statistics. Every format is written from these, so they all agree.
struct Row {
  const CaseResult* result = nullptr;
  std::optional<Summary> summary;
  std::optional<double> speedup;
  std::vector<Field> fields;  // the columns that every CSV has, where they have been asked for
};

/// Without their fields, which for a fleet's rows would not fit in memory all at once.
std::vector<Row> make_rows(const Results& results);
std::vector<Field> row_fields(const Row& row, bool simulated);
/// The columns verdict, ratio, ci_low and ci_high.
std::vector<Field> verdict_fields(std::optional<Verdict> verdict, std::optional<double> ratio,
                                  std::optional<Interval> interval);

/// The columns that say what a case is, which plans and results share.
std::vector<Field> identity_fields(const CaseInfo& info, bool simulated);
std::vector<std::string> fixed_columns();
/// The settings that any of the rows' tests varies.
std::vector<std::string> swept_columns(std::span<const Row> rows);

/// "local: 8 x NVIDIA H100 (sm_90), 2 NUMA nodes", marked if simulated.
std::string machine_line(const MachineRecord& machine);
/// An empty page headed by that line.
Page machine_page(const MachineRecord& machine);

template <class T>
Value or_empty(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

/// Versions and the like. Of a cluster, each distinct one once.
std::vector<std::string> environment_lines(const MachineRecord& machine);

}  // namespace xferlab
