#pragma once

// Results in any format: ours, or the layout of another tool.

#include "reporter/formats.hpp"

namespace xferlab::interop {

std::string format_results(const Results& results, reporter::Format format,
                           const reporter::ReportOptions& options = {});

std::string results_transferbench(const Results& results, bool csv, const reporter::ReportOptions& options);
std::string results_nccl_tests(const Results& results);
std::string results_dma_latte(const Results& results, const reporter::ReportOptions& options);

}  // namespace xferlab::interop
