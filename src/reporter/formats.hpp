#pragma once

#include <optional>
#include <string>

#include "model/results.hpp"

namespace xferlab {

enum class Format : std::uint8_t {
  table,
  csv,
  json,
  markdown,
  yaml,
  dma_latte,
  html,
  transferbench,
  transferbench_csv
};

constexpr auto keywords(Format /*tag*/) {
  using enum Format;
  return std::array{Keyword{table, "table"},
                    Keyword{csv, "csv"},
                    Keyword{json, "json"},
                    Keyword{markdown, "md"},
                    Keyword{markdown, "markdown"},
                    Keyword{table, "txt"},
                    Keyword{yaml, "yaml"},
                    Keyword{yaml, "yml"},
                    Keyword{dma_latte, "dma-latte"},
                    Keyword{html, "html"},
                    Keyword{html, "htm"},
                    Keyword{transferbench, "transferbench"},
                    Keyword{transferbench_csv, "transferbench-csv"}};
}

struct ReportOptions {
  bool verbose = false;
  bool borders = true;  // of TransferBench's table
};

std::string format_results(const Results& results, Format format, const ReportOptions& options = {});

std::string results_page(const Results& results, Format format, ReportOptions options);
std::string results_trace(const Results& results);
std::string results_csv(const Results& results);
std::string results_json(const Results& results);
std::string results_transferbench(const Results& results, bool csv, const ReportOptions& options);
std::string results_dma_latte(const Results& results, const ReportOptions& options);

}  // namespace xferlab
