#pragma once

// Results in any format: ours, or the layout of another tool.

#include "reporter/formats.hpp"

namespace xferlab {

std::string format_results(const Results& results, Format format, const ReportOptions& options = {});

std::string results_transferbench(const Results& results, bool csv, const ReportOptions& options);
std::string results_nccl_tests(const Results& results);
std::string results_dma_latte(const Results& results, const ReportOptions& options);

}  // namespace xferlab
