#pragma once

#include <optional>
#include <string>

#include "model/results.hpp"

namespace xferlab {

enum class Format : std::uint8_t { table, csv, json, markdown, yaml, dma_latte };

constexpr auto keywords(Format /*tag*/) {
  using enum Format;
  return std::array{Keyword{table, "table"}, Keyword{csv, "csv"},           Keyword{json, "json"},
                    Keyword{markdown, "md"}, Keyword{markdown, "markdown"}, Keyword{table, "txt"},
                    Keyword{yaml, "yaml"},   Keyword{yaml, "yml"},          Keyword{dma_latte, "dma-latte"}};
}

struct ReportOptions {
  bool verbose = false;
};

std::string format_results(const Results& results, Format format, const ReportOptions& options = {});

std::string results_table(const Results& results, const ReportOptions& options);
std::string results_markdown(const Results& results, const ReportOptions& options);
std::string results_csv(const Results& results);
std::string results_json(const Results& results);
std::string results_dma_latte(const Results& results, const ReportOptions& options);

}  // namespace xferlab
