#include "reporter/formats.hpp"

#include <algorithm>
#include "reporter/scorecard.hpp"

namespace xferlab {

std::optional<Format> find_format(std::string_view word, std::span<const Format> allowed) {
  const auto format = keyword_value<Format>(word);
  return format && std::ranges::find(allowed, *format) != allowed.end() ? format : std::nullopt;
}

std::string format_hint(std::string_view word, std::span<const Format> allowed) {
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const Format format : allowed) names.push_back(name_of(format));
  return suggestion(word, names);
}

Format format_named(std::string_view word, std::span<const Format> allowed) {
  if (const auto format = find_format(word, allowed)) return *format;
  throw InputError("this command has no format '" + std::string(word) + "'" + format_hint(word, allowed));
}

std::string format_results(const Results& results, Format format, const ReportOptions& options) {
  switch (format) {
    case Format::csv:
      return results_csv(results);
    case Format::json:
      return results_json(results);
    case Format::junit:
    case Format::prometheus:
      return draw_scorecard(results_scorecard(results), format);
    case Format::nccl_tests:
      return results_nccl_tests(results);
    case Format::dma_latte:
      return results_dma_latte(results, options);
    case Format::transferbench:
    case Format::transferbench_csv:
      return results_transferbench(results, format == Format::transferbench_csv, options);
    default:
      return results_page(results, format, options);
  }
}

}  // namespace xferlab
