#include "reporter/rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include "analysis/spells.hpp"

namespace xferlab {

std::vector<Field> verdict_fields(std::optional<Verdict> verdict, std::optional<double> ratio,
                                  std::optional<Interval> interval) {
  return {{"verdict", verdict ? Value(name_of(*verdict)) : Value()},
          {"ratio", or_empty(ratio)},
          {"ci_low", interval ? Value(interval->low) : Value()},
          {"ci_high", interval ? Value(interval->high) : Value()}};
}

std::vector<Field> row_fields(const Row& row, bool simulated) {
  const CaseResult& result = *row.result;
  const auto measured = [&row](auto member) { return row.summary ? Value((*row.summary).*member) : Value(); };
  const Summary summary = row.summary.value_or(Summary{});
  std::vector<Field> fields = identity_fields(result.info, simulated);
  fields.insert(fields.end(), {{"validated", result.validated},
                               {"samples", summary.samples},
                               {"time_us", measured(&Summary::time_us)},
                               {"min_us", measured(&Summary::min_us)},
                               {"p99_us", measured(&Summary::p99_us)},
                               {"submit_us", or_empty(result.submit_us)},
                               {"moved_bytes", result.info.moved_bytes},
                               {"gb_per_s", summary.latency_ns ? Value() : measured(&Summary::gb_per_s)},
                               {"algbw_gb_per_s", or_empty(summary.algbw_gb_per_s)},
                               {"busbw_gb_per_s", or_empty(summary.busbw_gb_per_s)},
                               {"speedup", or_empty(row.speedup)},
                               {"mechanism", result.mechanism},
                               {"pages", result.pages},
                               {"note", fmt::format("{}", fmt::join(result.info.notes, "; "))}});
  for (const auto& [name, member] : kPhaseColumns)
    fields.push_back({name, result.phases ? Value((*result.phases).*member) : Value()});
  fields.push_back({"round_trip_us", or_empty(summary.round_trip_us)});
  const Judgement& judgement = result.judgement;
  fields.push_back({"expectation", judgement.met ? Value(std::string(*judgement.met ? "met" : "missed")) : Value()});
  const std::vector<Field> verdict = verdict_fields(judgement.verdict, judgement.ratio, judgement.interval);
  std::ranges::rotate_copy(verdict, verdict.begin() + 1, std::back_inserter(fields));  // here the word comes last
  fields.push_back({"margin", or_empty(summary.margin)});
  fields.push_back({"cache", name_of(result.info.traits.cache)});
  for (const char* name : kObservationColumns) fields.push_back({name, field_value(result.observations, name)});
  fields.push_back({"processes", by_process(result.rounds).size()});
  fields.push_back({"unsteady", fmt::format("{}", fmt::join(spell_notes(result.rounds), "; "))});
  const Ceiling& ceiling = result.info.ceiling;
  fields.insert(fields.end(), {{"bound_us", or_empty(ceiling.us)},
                               {"of_bound", or_empty(summary.of_bound)},
                               {"bottleneck", ceiling.us ? Value(ceiling.bottleneck) : Value()},
                               {"latency_ns", or_empty(summary.latency_ns)}});
  fields.push_back({"tokens_per_s", or_empty(summary.tokens_per_s)});
  fields.push_back({"ms_per_request", or_empty(summary.ms_per_request)});
  return fields;
}

std::vector<Field> identity_fields(const CaseInfo& info, bool simulated) {
  return {{"case_id", info.id},
          {"test", info.test},
          {"variant", info.variant},
          {"from", info.from},
          {"to", info.to},
          {"ranks", or_empty(info.ranks)},
          {"size_bytes", info.size_bytes},
          {"executor", info.executor},
          {"engine", info.engine},
          {"prelaunch", info.prelaunch},
          {"multi_signal", info.multi_signal},
          {"simulated", simulated},
          {"status", name_of(info.status)},
          {"reason", info.reason}};
}

std::vector<Row> make_rows(const Results& results) {
  std::vector<Row> rows;
  std::map<std::string_view, double> times;
  for (const auto& result : results.cases) {
    const auto summary = summarise(result);
    if (summary) times[result.info.id] = summary->time_us;
    rows.push_back({&result, summary, std::nullopt, {}});
  }
  for (auto& row : rows) {
    const auto baseline = times.find(row.result->info.baseline);
    if (row.summary && baseline != times.end()) row.speedup = baseline->second / row.summary->time_us;
  }
  return rows;
}

std::vector<std::string> fixed_columns() {
  const CaseResult blank;
  std::vector<std::string> columns;
  for (const auto& field : row_fields({&blank, {}, {}, {}}, false)) columns.push_back(field.name);
  return columns;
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

}  // namespace xferlab
