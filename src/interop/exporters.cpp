#include "interop/exporters.hpp"

#include "reporter/scorecard.hpp"

namespace xferlab {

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
