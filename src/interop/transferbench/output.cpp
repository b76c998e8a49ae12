// TransferBench's table, with its way of counting: a transfer's bytes once, over the mean time. Every time here is the
// host's, from the start of the run until it saw that transfer finish.

#include "interop/transferbench/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/statistics.hpp"
#include "interop/exporters.hpp"
#include "interop/transferbench/config.hpp"
#include "model/limits.hpp"
#include "parser/keys.hpp"
#include "reporter/rows.hpp"

namespace xferlab::interop {
namespace {

using Cells = std::array<std::string, 5>;
using Block = std::vector<Cells>;  // the rows between two rules

/// The letter of the executor, its label, and its place in the order.
struct ExecutorName {
  char letter;
  std::string_view label;
  int order;
};

ExecutorName executor_name(const std::string& engine) {
  static const std::map<std::string, ExecutorName> kNames{{"cpu", {'C', "CPU", 0}},  {"kernel", {'G', "GPU", 1}},
                                                          {"nic", {'N', "NIC", 3}},  {"tdm", {'T', "TDM", 4}},
                                                          {"file", {'F', "FIL", 6}}, {"mpi", {'M', "MPI", 5}}};
  return kNames.contains(engine) ? kNames.at(engine) : ExecutorName{'D', "DMA", 2};
}

/// The number of each of a file's tests up to `last`, by its name.
std::map<std::string, std::uint64_t> numbers_of_tests(std::uint64_t last) {
  std::map<std::string, std::uint64_t> numbers;
  for (std::uint64_t number = 1; number <= std::min<std::uint64_t>(last, limits::kCases); ++number)
    numbers[transferbench::numbered_test_name(number)] = number;
  return numbers;
}

std::string rank_prefix(std::optional<std::size_t> node) { return node ? fmt::format("R{}", *node) : ""; }

char memory_letter(const Place& place) {
  if (place.device.is_disk()) return 'S';
  const bool on_gpu = place.device.is_gpu();
  switch (place.memory) {
    case MemoryKind::pageable:
      return 'H';
    case MemoryKind::coherent:
      return 'B';
    case MemoryKind::noncoherent:
      return 'D';
    case MemoryKind::uncached:
      return on_gpu ? 'U' : 'K';
    case MemoryKind::fine:
      return 'F';
    case MemoryKind::managed:
      return 'M';
    default:
      return on_gpu ? 'G' : 'C';
  }
}

std::string memory_letters(const std::vector<Place>& places) {
  if (places.empty()) return "N";
  std::string letters;
  for (const Place& place : places) {
    if (place.nic) {
      letters += fmt::format("{}C({})", rank_prefix(place.device.node), nic_name(*place.nic));
      continue;
    }
    letters += fmt::format("{}{}{}", rank_prefix(place.device.node), memory_letter(place), place.device.index);
  }
  return letters;
}

Cells rate_and_time(std::string label, double rate, double us) {
  return {std::move(label), fmt::format("{:8.3f} GB/s ", rate), fmt::format("{:8.3f} ms ", us / 1e3)};
}

Cells figures(std::string label, Bytes bytes, double us, std::string remark) {
  Cells cells = rate_and_time(std::move(label), analysis::gb_per_s(static_cast<double>(bytes), us), us);
  cells[3] = fmt::format("{:12} bytes ", bytes);
  cells[4] = std::move(remark);
  return cells;
}

/// Of a figure of each sample from that of the mean, with the samples as the whole population.
template <class Figure>
double deviation_from_mean(const TransferTime& transfer, const Figure& figure) {
  double squares = 0;
  for (const double us : transfer.samples_us) squares += std::pow(figure(us) - figure(transfer.mean_us), 2);
  return std::sqrt(squares / static_cast<double>(transfer.samples_us.size()));
}

/// The runs, fastest first, and their deviation; then the percentiles of their times.
void add_sample_rows(const TransferTime& transfer, const TransferBenchStyle& style, Block& rows) {
  const std::vector<double>& samples = transfer.samples_us;
  if (samples.empty()) return;
  const auto add = [&](std::string label, double us) {
    rows.push_back(rate_and_time(std::move(label), analysis::gb_per_s(static_cast<double>(transfer.bytes), us), us));
  };
  if (style.iterations) {
    std::vector<std::size_t> runs(samples.size());
    std::iota(runs.begin(), runs.end(), 0);
    std::ranges::stable_sort(runs, {}, [&samples](std::size_t run) { return samples[run]; });
    for (const std::size_t run : runs) add(fmt::format("Iter {:03}    ", run + 1), samples[run]);
    rows.push_back(
        rate_and_time("StandardDev ", rate_deviation(transfer), deviation_from_mean(transfer, std::identity())));
  }
  for (const std::size_t percent : style.percentiles)
    add(fmt::format("p{} ", percent), analysis::quantile(samples, static_cast<double>(percent) / 100));
}

std::vector<Block> test_blocks(const CaseResult& result, double mean_us, const TransferBenchStyle& style) {
  std::map<std::tuple<std::optional<std::size_t>, int, std::size_t>, std::vector<std::size_t>> by_executor;
  for (std::size_t i = 0; i < result.transfers.size(); ++i) {
    const Device by = result.transfers[i].by;
    by_executor[{by.node, executor_name(result.transfers[i].engine).order, by.index}].push_back(i);
  }
  std::vector<Block> blocks;
  Bytes all_bytes = 0;
  double slowest_us = 0;
  for (const auto& [executor, members] : by_executor) {
    const auto [node, order, index] = executor;
    const ExecutorName name = executor_name(result.transfers[members.front()].engine);
    const std::size_t head = blocks.size();
    blocks.emplace_back();
    Block rows;
    Bytes bytes = 0;
    double us = 0;
    double sum = 0;
    for (const std::size_t i : members) {
      const TransferTime& transfer = result.transfers[i];
      rows.push_back(figures(
          fmt::format("Transfer {:<4} ", i), transfer.bytes, transfer.mean_us,
          fmt::format(" {} -> {}{}{}:{} -> {}", memory_letters(transfer.from), rank_prefix(node), name.letter, index,
                      transfer.workers == 0 ? "auto" : std::to_string(transfer.workers), memory_letters(transfer.to))));
      add_sample_rows(transfer, style, rows);
      if (style.iterations && i != members.back()) blocks.push_back(std::exchange(rows, {}));
      bytes += transfer.bytes;
      us = std::max(us, transfer.mean_us);
      sum += analysis::gb_per_s(static_cast<double>(transfer.bytes), transfer.mean_us);
    }
    blocks[head].push_back(
        figures(fmt::format("  Executor: {}{} {:02} ", node ? fmt::format("Rank {} ", *node) : "", name.label, index),
                bytes, us, fmt::format("{:8.3f} GB/s (sum)", sum)));
    blocks.push_back(std::move(rows));
    all_bytes += bytes;
    slowest_us = std::max(slowest_us, us);
  }
  blocks.push_back({figures("Aggregate (CPU) ", all_bytes, mean_us,
                            fmt::format(" Overhead {:.3f} ms", std::max(0.0, mean_us - slowest_us) / 1e3))});
  return blocks;
}

std::string draw(const std::vector<Block>& blocks, bool csv, bool borders) {
  std::array<std::size_t, 5> widths{};
  for (const auto& block : blocks) {
    for (const auto& cells : block) {
      for (std::size_t i = 0; i < cells.size(); ++i) widths.at(i) = std::max(widths.at(i), cells.at(i).size());
    }
  }
  const auto rule = [&](std::string_view joint) {
    std::string line;
    for (const std::size_t width : widths) line += fmt::format("{}{:-<{}}", line.empty() ? "" : joint, "", width);
    return csv || !borders ? "" : line + "-\n";
  };
  const std::string_view bar = borders ? "│" : " ";
  std::string text;
  for (const auto& block : blocks) {
    text += rule(&block == &blocks.front() ? "┬" : "┼");
    for (const auto& cells : block) {
      for (std::size_t i = 0; i + 1 < cells.size(); ++i)
        text += fmt::format("{:>{}}{}", cells.at(i), widths.at(i), csv ? "," : bar);
      text += cells.back() + (csv ? ",\n" : "\n");
    }
  }
  return text + rule("┴");
}

}  // namespace

double rate_deviation(const TransferTime& transfer) {
  return deviation_from_mean(transfer,
                             [&](double us) { return analysis::gb_per_s(static_cast<double>(transfer.bytes), us); });
}

std::string transferbench_table(const CaseResult& result, const TransferBenchStyle& style) {
  const auto summary = analysis::summarise(result);
  if (!summary) {
    return printable(
               fmt::format("[ERROR] {}: {}: {}", result.info.id, name_of(result.info.status), result.info.reason)) +
           '\n';
  }
  if (result.transfers.empty()) {
    return printable(fmt::format("[WARN] {}: it was run without per_transfer, so it has no time for each transfer",
                                 result.info.id)) +
           '\n';
  }
  const auto has = [&result](const char* key) {
    const Value value = result.info.column(key);
    return value != Value() && value != parser::find_key(key)->show(parser::default_settings());
  };
  if (result.info.traits.pattern == Pattern::latency || has("background") || has("times"))
    return printable(
               fmt::format("[WARN] {}: this layout has no place for latency, background or times", result.info.id)) +
           '\n';
  return draw(test_blocks(result, summary->mean_us, style), style.csv, style.borders);
}

std::string transferbench_tests(std::span<const CaseResult> cases, std::span<const RunNote> remarks,
                                const TransferBenchStyle& style) {
  const bool csv = style.csv;
  std::multimap<std::uint64_t, std::string> echoes;
  for (const RunNote& remark : remarks) {
    if (remark.echo) echoes.emplace(remark.echo->test, remark.echo->line);
  }
  std::string text = csv ? "Test#,Transfer#,NumBytes,Src,Exe,Dst,CUs,BW(GB/s),Time(ms),SrcAddr,DstAddr\n" : "";
  const auto echo_up_to = [&](std::uint64_t test) {
    for (; !csv && !echoes.empty() && echoes.begin()->first <= test; echoes.erase(echoes.begin()))
      text += printable(echoes.begin()->second) + '\n';
  };
  const std::uint64_t last = echoes.empty() ? 0 : echoes.rbegin()->first;
  const auto numbers = numbers_of_tests(last);
  std::size_t number = 0;
  for (const auto& result : cases) {
    const auto own = numbers.find(result.info.test);
    echo_up_to(own != numbers.end() ? own->second : last);
    if (const auto& node = result.info.node)
      text += printable(fmt::format("{} [{}]", node->name, node->hostname)) + '\n';
    if (!csv) text += fmt::format("Test {}:\n", ++number);
    text += transferbench_table(result, style);
  }
  echo_up_to(last);
  return text;
}

std::string results_transferbench(const Results& results, bool csv, const reporter::ReportOptions& options) {
  std::string text =
      printable(fmt::format("xferlab {}. {}", results.program_version, reporter::machine_line(results.machine))) + '\n';
  for (const auto& remark : results.remarks) {
    if (!remark.echo) text += printable(remark.text) + '\n';
  }
  for (const auto& omission : results.skipped) text += printable("[WARN] " + omission.text()) + '\n';
  return text + transferbench_tests(results.cases, results.remarks, {csv, options.borders});
}

}  // namespace xferlab::interop
