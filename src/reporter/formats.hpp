#pragma once

#include <optional>
#include <string>

#include "model/results.hpp"

namespace xferlab::reporter {

enum class Format : std::uint8_t {
  table,
  csv,
  json,
  markdown,
  yaml,
  dma_latte,
  html,
  transferbench,
  transferbench_csv,
  junit,
  prometheus,
  nccl_tests,
  drain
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
                    Keyword{transferbench_csv, "transferbench-csv"},
                    Keyword{junit, "junit"},
                    Keyword{prometheus, "prometheus"},
                    Keyword{prometheus, "prom"},
                    Keyword{nccl_tests, "nccl-tests"},
                    Keyword{nccl_tests, "rccl-tests"},
                    Keyword{drain, "drain"}};
}

// The formats that each command offers, as its help lists them. The first is the default.
inline constexpr std::array kPageFormats{Format::table, Format::json, Format::markdown};
inline constexpr std::array kDescriptionFormats{Format::yaml, Format::json};
inline constexpr std::array kExplanationFormats{Format::table, Format::json, Format::markdown, Format::html};
inline constexpr std::array kTuningFormats{Format::table,    Format::csv,  Format::json,
                                           Format::markdown, Format::html, Format::yaml};
inline constexpr std::array kResultsFormats{Format::table,      Format::csv,           Format::json,
                                            Format::markdown,   Format::html,          Format::junit,
                                            Format::prometheus, Format::drain,         Format::nccl_tests,
                                            Format::dma_latte,  Format::transferbench, Format::transferbench_csv};
inline constexpr std::array kCheckupFormats{Format::table, Format::json, Format::markdown, Format::junit,
                                            Format::prometheus};
inline constexpr std::array kVerdictFormats{Format::table, Format::csv,   Format::json,      Format::markdown,
                                            Format::html,  Format::junit, Format::prometheus};

/// Whether it is for CI, monitoring or a scheduler, which must hear of every run.
constexpr bool is_scorecard(Format format) {
  return format == Format::junit || format == Format::prometheus || format == Format::drain;
}

std::optional<Format> find_format(std::string_view word, std::span<const Format> allowed);
/// The same, but throws InputError with a suggestion.
Format format_named(std::string_view word, std::span<const Format> allowed);
std::vector<std::string> format_names(std::span<const Format> formats);

struct ReportOptions {
  bool verbose = false;
  bool borders = true;                    // of TransferBench's table
  std::vector<std::string> columns = {};  // the figures of a table with a row for each case, if the user chose them
};

std::string results_page(const Results& results, Format format, ReportOptions options);
std::string results_trace(const Results& results);
/// Throws RunError for a failed run across nodes, which gives no node a verdict.
std::string results_drain_list(const Results& results);
std::string results_csv(const Results& results);
std::string results_json(const Results& results);
/// One item of its `cases`, which is its last member.
std::string case_line(const CaseResult& result, bool simulated);

}  // namespace xferlab::reporter
