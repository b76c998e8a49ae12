#pragma once

// TransferBench's figures, in GB/s, from results. Each counts a transfer's bytes once, over a mean time.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/results.hpp"

namespace xferlab::interop::dropin::tb {

/// Whether every case that was asked for has figures. A summary of fewer could pass a floor that the whole would miss.
bool is_complete(const Results& results);
/// ROCm's acceptance suite ignores the exit code, and knows an error only by this line's first words.
std::string fatal_line(const std::string& cause);

/// The case of the test that has these settings. Null unless it has figures.
const CaseResult* measured_case(std::span<const CaseResult> cases, std::string_view test,
                                const std::vector<Field>& settings = {});

double rate_in(const TransferTime& transfer, double us);
double transfer_rate(const TransferTime& transfer);
/// For each device that works: its bytes, over the time of its slowest transfer.
std::vector<double> executor_rates(const CaseResult& result);
/// So many bytes, over the time of a whole run.
double run_rate(const CaseResult& result, Bytes bytes);
/// The same for the bytes of all transfers.
double aggregate_rate(const CaseResult& result);

/// In place of the figure of a case that should have had one.
inline constexpr std::string_view kNoFigure = "ERROR";

}  // namespace xferlab::interop::dropin::tb
