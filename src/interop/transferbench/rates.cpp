#include "interop/transferbench/rates.hpp"

#include <algorithm>
#include <map>

#include "analysis/statistics.hpp"
#include "base/text.hpp"

namespace xferlab::interop::dropin::tb {

bool is_complete(const Results& results) {
  return !results.interrupted && results.skipped.empty() &&
         std::ranges::all_of(results.cases, [](const CaseResult& one) { return one.info.status == Status::ok; });
}

std::string fatal_line(const std::string& cause) { return printable("[ERROR] fatal: " + cause) + '\n'; }

const CaseResult* measured_case(std::span<const CaseResult> cases, std::string_view test,
                                const std::vector<Field>& settings) {
  for (const CaseResult& result : cases) {
    const auto holds = [&result](const Field& setting) { return result.info.column(setting.name) == setting.value; };
    if (result.info.test == test && std::ranges::all_of(settings, holds)) return result.validated ? &result : nullptr;
  }
  return nullptr;
}

double rate_in(const TransferTime& transfer, double us) {
  return analysis::gb_per_s(static_cast<double>(transfer.bytes), us);
}

double transfer_rate(const TransferTime& transfer) { return rate_in(transfer, transfer.mean_us); }

std::vector<double> executor_rates(const CaseResult& result) {
  std::map<Device, TransferTime> totals;
  for (const TransferTime& transfer : result.transfers) {
    TransferTime& total = totals[transfer.by];
    total.bytes += transfer.bytes;
    total.mean_us = std::max(total.mean_us, transfer.mean_us);
  }
  std::vector<double> rates;
  rates.reserve(totals.size());
  for (const auto& [device, total] : totals) rates.push_back(transfer_rate(total));
  return rates;
}

double run_rate(const CaseResult& result, Bytes bytes) {
  const auto summary = analysis::summarise(result);
  return summary ? analysis::gb_per_s(static_cast<double>(bytes), summary->mean_us) : 0;
}

double aggregate_rate(const CaseResult& result) {
  Bytes bytes = 0;
  for (const TransferTime& transfer : result.transfers) bytes += transfer.bytes;
  return run_rate(result, bytes);
}

}  // namespace xferlab::interop::dropin::tb
