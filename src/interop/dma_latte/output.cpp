// DMA-Latte's tables, with its meanings: times are means, algbw is (ranks - 1) x chunk / time, and busbw is
// chunk / time. Whatever it has no column for goes in lines that start with '#'.

#include <fmt/format.h>

#include <algorithm>

#include "interop/exporters.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop {
namespace {

struct Table {
  std::string remark;  // all that its rows share
  std::string name;
  std::string header;
  std::string rows;
};

/// Empty for a case that DMA-Latte does not have.
std::string collective_name(const CaseResult& result, const Summary& summary) {
  if (result.phases) return "P2pCopyLatencyMap";
  const Pattern pattern = result.info.traits.pattern;
  const bool direct = result.info.traits.algorithm == Algorithm::direct && !result.info.traits.own_schedule;
  if (!direct || !summary.algbw_gb_per_s || result.info.ranks < 2 ||
      (pattern != Pattern::all_gather && pattern != Pattern::all_to_all))
    return {};
  const std::string collective = pattern == Pattern::all_gather ? "Allgather" : "Alltoall";
  switch (keyword_value<ExecutorKind>(result.info.executor).value_or(ExecutorKind::parallel)) {
    case ExecutorKind::broadcast:
      return collective + "Bcst";
    case ExecutorKind::swap:
      return collective + "Swap";
    case ExecutorKind::b2b:
      return collective + "NwayB2b";
    default:
      return collective + "Pcpy";
  }
}

std::string remark_on(const CaseResult& result, bool simulated) {
  const CaseInfo& info = result.info;
  std::string remark =
      fmt::format("# {}{}{}: engine={} prelaunch={} multi_signal={}", simulated ? "simulated " : "", info.test,
                  info.variant.empty() ? "" : "/" + info.variant, info.engine, info.prelaunch, info.multi_signal);
  if (result.phases) remark += " executor=" + info.executor;  // the others' tables are named for theirs
  const std::string placement = to_string(info.column("placement"));
  remark += placement.empty() ? fmt::format(" from={} to={}", info.from, info.to) : " ranks=" + placement;
  for (const auto& name : info.swept) remark += fmt::format(" {}={}", name, to_string(info.column(name)));
  return printable(remark);
}

void add_row(const CaseResult& result, const Summary& summary, bool verbose, Table& table) {
  const Bytes size = result.info.size_bytes;
  if (const auto& phases = result.phases) {
    const auto ns = [](double us) { return fmt::format("{:.2f}", us * 1e3); };
    const double build_us = std::min(phases->build_us, phases->control_us);
    table.header = verbose ? "size,create,enqueue_doorbell,schedule,copy,sync" : "size,control,schedule,copy,sync";
    table.rows += fmt::format("{},{},{},{},{}\n", size,
                              verbose ? ns(build_us) + "," + ns(phases->control_us - build_us) : ns(phases->control_us),
                              ns(phases->schedule_us), ns(phases->copy_us), ns(phases->sync_us));
    return;
  }
  const auto ranks = static_cast<double>(result.info.ranks.value_or(1));
  const double per_link =
      analysis::gb_per_s(static_cast<double>(result.info.moved_bytes) / (ranks * (ranks - 1)), summary.mean_us);
  table.header = "size(B),time(us),algbw(GB/s),busbw(GB/s)";
  table.rows += fmt::format("{},{:.2f},{:.2f},{:.2f}\n", size, summary.mean_us, (ranks - 1) * per_link, per_link);
}

}  // namespace

std::string results_dma_latte(const Results& results, const reporter::ReportOptions& options) {
  std::vector<Table> tables;
  std::string left_out;
  for (const auto& result : results.cases) {
    const CaseInfo& info = result.info;
    const auto summary = analysis::summarise(result);
    const std::string name = summary ? collective_name(result, *summary) : "";
    if (!summary || name.empty()) {
      const std::string why = summary ? "DMA-Latte has tables for even, direct all-gather, all-to-all and phases only"
                                      : name_of(info.status) + ": " + info.reason;
      left_out += printable(fmt::format("# {}: {}", info.id, why)) + '\n';
      continue;
    }
    const std::string remark = remark_on(result, results.machine.simulated);
    auto table =
        std::ranges::find_if(tables, [&](const Table& other) { return other.name == name && other.remark == remark; });
    if (table == tables.end()) table = tables.insert(table, {remark, name, {}, {}});
    add_row(result, *summary, options.verbose, *table);
  }
  std::string text = "# " + printable(reporter::machine_line(results.machine)) + '\n';
  for (const auto& table : tables) {
    text += fmt::format("{}{}\nCollective: {}\n\n{}\n{}", &table == &tables.front() ? "" : "\n", table.remark,
                        table.name, table.header, table.rows);
  }
  return text + left_out;
}

}  // namespace xferlab::interop
