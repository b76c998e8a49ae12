// The tables of nccl-tests, for the programs that parse them. Those go by certain words and by the columns' positions.

#include "interop/nccl_tests/programs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/outcome.hpp"
#include "base/text.hpp"
#include "interop/exporters.hpp"
#include "parser/keys.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop {
namespace nccl_tests {
namespace {

/// Users' text in a comment. Parsers look for these words on any line, so their case is changed.
std::string comment_text(std::string_view text) {
  std::string safe = printable(text);
  for (const auto& [word, other] : {std::pair<std::string_view, std::string_view>("bandwidth", "Bandwidth"),
                                    {"FAILED", "failed"},
                                    {"out-of-place", "Out-of-place"},
                                    {"Out of bounds", "out of bounds"}}) {
    for (std::size_t at = 0; (at = safe.find(word, at)) != std::string::npos;) safe.replace(at, word.size(), other);
  }
  return safe;
}

/// The cases that differ only in size.
struct SizeTable {
  const TestProgram* program = nullptr;
  std::string remark;
  bool in_place = false;
  std::vector<Row> rows;
};

const TestProgram* program_for(const CaseInfo& info) {
  const auto* found = std::ranges::find(kPrograms, info.traits.pattern, &TestProgram::pattern);
  return found == kPrograms.end() || info.traits.has_matrix || !info.ranks ? nullptr : found;
}

std::string remark_for(const CaseInfo& info) {
  std::string remark =
      fmt::format("{}{}{}: engine={} executor={} prelaunch={} ranks={}", info.node ? info.node->label() + " " : "",
                  info.test, info.variant.empty() ? "" : "/" + info.variant, info.engine, info.executor, info.prelaunch,
                  to_string(info.column("placement")));
  if (info.multi_signal) remark += " multi_signal=true";
  for (const auto& name : info.swept) {
    if (name != "placement") remark += fmt::format(" {}={}", name, to_string(info.column(name)));
  }
  for (const Key& key : parser::all_keys()) {
    const std::string column = parser::setting_column(key.name);
    const Value value = info.column(column);
    if (key.telling && value != Value() && value != key.show(parser::default_settings()) &&
        std::ranges::count(info.swept, column) == 0)
      remark += fmt::format(" {}={}", key.name, to_string(value));
  }
  return info.stand_in.empty() ? remark : remark + "; ran with " + info.stand_in;
}

std::string rank_lines(const CaseInfo& info, const MachineRecord& machine) {
  const auto fact = [](const std::vector<std::vector<Field>>& all, const std::string& name, const char* field) {
    const auto found = std::ranges::find(all, Value(name), [](const auto& one) { return field_value(one, "name"); });
    return found == all.end() ? "" : to_string(field_value(*found, field));
  };
  const PlaceList& ranks = info.traits.placement;
  if (ranks.empty()) return {};
  std::string lines = "# Using devices\n";
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const Device device = ranks[rank].device;
    std::string host = info.node ? info.node->hostname : machine.hostname();
    if (device.node) host = node_name(*device.node);
    if (host.empty()) host = machine.name;
    const std::string name = (info.node ? info.node->name + "/" : "") + to_string(device);
    const std::string line = fmt::format("#  Rank {:2} on {} device {:>2} [{}] {}", rank, host,
                                         device.is_gpu() ? std::to_string(device.index) : to_string(device.local()),
                                         fact(machine.gpus, name, "pci_address"), fact(machine.gpus, name, "model"));
    lines += comment_text(trim(line)) + '\n';
  }
  return lines;
}

std::string table_line(std::string_view start, std::string_view first, std::string_view second) {
  return fmt::format("{}  {}  {}\n", start, first, second);
}

std::string figure_cells(std::string_view time, std::string_view algbw, std::string_view busbw,
                         std::string_view wrong) {
  return fmt::format("{:>10}  {:>8}  {:>8}  {:>6}", time, algbw, busbw, wrong);
}

const char* type_name(ElementType type) {
  if (type == ElementType::f32) return "float";
  return type == ElementType::f16 ? "half" : "bfloat16";
}

std::string row_line(const SizeTable& table, const CaseInfo& info, const Summary& summary) {
  const TestProgram& program = *table.program;
  const bool sums = is_reduction(program.pattern);
  const auto dtype = info.traits.dtype;
  const Bytes share = info.size_bytes / (program.chunked ? info.ranks.value_or(1) : 1);
  const std::string start = fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:>6}", info.size_bytes,
                                        share / (sums ? element_bytes(dtype) : 1), sums ? type_name(dtype) : "uint8",
                                        sums ? "sum" : "none", program.rooted ? to_string(info.column("root")) : "-1");
  const auto fixed = [](double value) { return fmt::format("{:.2f}", value); };
  const double each_us = summary.time_us / static_cast<double>(info.traits.collectives());
  const std::string measured = figure_cells(fixed(each_us), fixed(summary.algbw_gb_per_s.value_or(0)),
                                            fixed(summary.busbw_gb_per_s.value_or(0)), "0");
  const std::string absent = figure_cells("N/A", "N/A", "N/A", "N/A");
  return table.in_place ? table_line(start, absent, measured) : table_line(start, measured, absent);
}

/// Some parsers read only the first table, and some only the last. So each ends with the verdict of the whole run.
class Ending {
 public:
  explicit Ending(const Results& results)
      : wrong_(
            std::ranges::count(results.cases, Status::invalid, [](const CaseResult& one) { return one.info.status; })),
        failed_(analysis::outcome_of(results).code != analysis::ExitCode::fine) {}

  [[nodiscard]] std::string lines(std::optional<double> mean_busbw) const {
    return fmt::format("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4f}{}\n#\n", wrong_,
                       wrong_ != 0 ? "FAILED" : "OK", mean_busbw.value_or(0), failed_ || !mean_busbw ? " FAILED" : "");
  }

 private:
  std::ptrdiff_t wrong_;
  bool failed_;
};

std::string table_text(const SizeTable& table, const MachineRecord& machine, const Ending& ending) {
  const auto heading = [](std::array<std::string_view, 5> start, const std::string& figures) {
    return table_line(
        fmt::format("# {:>10}  {:>12}  {:>8}  {:>6}  {:>6}", start[0], start[1], start[2], start[3], start[4]), figures,
        figures);
  };
  std::string text = fmt::format("# Collective test starting: {}\n{}{}\n{}#\n", table.program->name, kRemarkLine,
                                 comment_text(table.remark), rank_lines(table.rows.front().result->info, machine));
  text += fmt::format("#{:>80}{:>38}\n", "out-of-place", "in-place");
  text += heading({"size", "count", "type", "redop", "root"}, figure_cells("time", "algbw", "busbw", "#wrong"));
  const std::string units = heading({"(B)", "(elements)", "", "", ""}, figure_cells("(us)", "(GB/s)", "(GB/s)", ""));
  text += std::string(trim(units)) + '\n';
  double total = 0;
  for (const Row& row : table.rows) {
    const Summary summary = row.summary.value_or(Summary{});
    text += row_line(table, row.result->info, summary);
    total += summary.busbw_gb_per_s.value_or(0);
  }
  return text + ending.lines(total / static_cast<double>(table.rows.size())) +
         fmt::format("# Collective test concluded: {}\n", table.program->name);
}

}  // namespace
}  // namespace nccl_tests

std::string results_nccl_tests(const Results& results) {
  using namespace nccl_tests;
  std::vector<SizeTable> tables;
  std::map<std::pair<const TestProgram*, std::string>, std::size_t> numbers;
  std::string left_out;
  for (const Row& row : analysis::make_rows(results)) {
    const CaseInfo& info = row.result->info;
    const TestProgram* program = program_for(info);
    if (!row.summary || program == nullptr) {
      const std::string why =
          row.summary ? "nccl-tests has no such collective" : name_of(info.status) + ": " + info.reason;
      left_out += fmt::format("# Left out: {}\n", comment_text(info.id + ": " + why));
      continue;
    }
    const std::string remark = remark_for(info);
    const auto [entry, fresh] = numbers.try_emplace({program, remark}, tables.size());
    if (fresh) tables.push_back({program, remark, info.executor_kind == ExecutorKind::swap, {}});
    tables[entry->second].rows.push_back(row);
  }
  // A parser that reads only the last table wants its figures out of place.
  std::ranges::stable_partition(tables, &SizeTable::in_place);

  std::string text =
      fmt::format("{}{} in the layout of nccl-tests. Times are medians of single, validated runs.\n# {}\n", kWriterLine,
                  comment_text(results.program_version), comment_text(reporter::machine_line(results.machine)));
  const Ending ending(results);
  for (const SizeTable& table : tables) text += "#\n" + table_text(table, results.machine, ending);
  if (tables.empty()) text += ending.lines(std::nullopt);
  return text + left_out;
}

}  // namespace xferlab::interop
