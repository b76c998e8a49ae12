#include "reporter/rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include "analysis/slow_runs.hpp"

namespace xferlab::reporter {

std::vector<Field> verdict_fields(std::optional<Verdict> verdict, std::optional<double> ratio,
                                  std::optional<Interval> interval) {
  return {{"verdict", verdict ? Value(name_of(*verdict)) : Value()},
          {"ratio", or_empty(ratio)},
          {"ci_low", interval ? Value(interval->low) : Value()},
          {"ci_high", interval ? Value(interval->high) : Value()}};
}

std::string unsteady_text(const CaseResult& result) {
  return fmt::format("{}", fmt::join(analysis::slow_runs_notes(result.rounds), "; "));
}

std::vector<Field> row_fields(Row row) {
  row.unsteady = unsteady_text(*row.result);
  std::vector<Field> fields;
  fields.reserve(all_columns().size());
  for (const ResultColumn& column : all_columns()) fields.push_back({std::string(column.name), column.get(row)});
  return fields;
}

std::string figure_cell(const Row& row, const ResultColumn& figure) {
  const Value value = figure.get(row);
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr || figure.table.style == InTables::Style::figure) return figure_text(value);
  if (figure.table.style == InTables::Style::hundredths) return fmt::format("{:.2f}", *number);
  return *number > 1 ? ">100%" : figure_text(100 * *number) + "%";
}

std::string headline_of(const Summary& summary) {
  if (summary.latency_ns) return figure_text(*summary.latency_ns) + " ns for a load";
  return fmt::format("{} us, {} GB/s", figure_text(summary.time_us), figure_text(summary.gb_per_s));
}

bool is_collective(const Row& row) { return row.result->info.ranks && !is_pairwise(row.result->info.traits.pattern); }

const ResultColumn& time_column(Pattern pattern) {
  if (pattern == Pattern::latency) return *find_column("latency_ns");
  return *find_column(pattern == Pattern::ping_pong ? "round_trip_us" : kTimeMetric.name);
}

std::vector<Field> identity_fields(const CaseInfo& info, bool simulated) {
  CaseResult result;
  result.info = info;
  const Row row{.result = &result, .simulated = simulated};
  std::vector<Field> fields;
  for (const ResultColumn& column : all_columns()) {
    if (column.identifies) fields.push_back({std::string(column.name), column.get(row)});
  }
  return fields;
}

std::vector<std::string> swept_columns(std::span<const Row> rows) {
  std::vector<std::string> columns;
  for (const auto& row : rows) {
    for (const auto& name : row.result->info.swept) {
      if (std::ranges::find(columns, name) == columns.end()) columns.push_back(name);
    }
  }
  return columns;
}

std::string machine_line(const MachineRecord& machine) {
  std::map<std::string, std::size_t> models;
  for (const auto& gpu : machine.gpus) {
    const std::string arch = to_string(field_value(gpu, "arch"));
    ++models[to_string(field_value(gpu, "model")) + (arch.empty() ? "" : " (" + arch + ")")];
  }
  std::string line = fmt::format("{}{}: ", machine.simulated ? "SIMULATED machine " : "Machine ", machine.name);
  if (machine.hosts.empty() && machine.gpus.empty()) return line + "nothing is known of it";
  if (!machine.nodes.empty()) line += counted(machine.nodes.size(), "node") + " with, in all, ";
  for (const auto& [model, count] : models) line += fmt::format("{} x {}, ", count, model);
  if (models.empty()) line += "no GPU, ";
  line += machine.hosts.empty() ? "NUMA nodes unknown" : counted(machine.hosts.size(), "NUMA node");
  if (!machine.nics.empty()) line += ", " + counted(machine.nics.size(), "NIC");
  for (const auto* quirk : {"noise", "faults", "unreadable nodes"}) {
    if (const Value value = field_value(machine.environment, quirk); value != Value())
      line += fmt::format(", with {} ({})", quirk, to_string(value));
  }
  return line + (machine.simulated ? ". Times are simulated, not measured" : "");
}

std::vector<std::string> environment_lines(const MachineRecord& machine) {
  std::vector<std::string> lines;
  lines.reserve(machine.environment.size());
  for (const auto& field : machine.environment) lines.push_back(field.name + ": " + to_string(field.value));
  std::map<std::string, std::size_t> shared;
  for (const auto& node : machine.nodes) {
    for (const auto& field : node) {
      if (field.name != "name" && field.name != "hostname") ++shared[field.name + ": " + to_string(field.value)];
    }
  }
  for (const auto& [line, count] : shared)
    lines.push_back(fmt::format("{} (on {} of {} nodes)", line, count, machine.nodes.size()));
  return lines;
}

Page machine_page(const MachineRecord& machine) { return {machine_line(machine), machine.simulated, {}, {}}; }

}  // namespace xferlab::reporter
