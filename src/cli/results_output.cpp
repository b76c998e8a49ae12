#include "cli/results_output.hpp"

#include <fmt/format.h>

#include "interop/exporters.hpp"
#include "parser/documents/source.hpp"

namespace xferlab::cli {

void write_results(Results& results, Outputs& outputs, const Options& options) {
  const auto layout_flag = [&](const char* name, bool fallback) {
    const auto value = parser::variable(name);
    if (!value || !outputs.prints(reporter::Format::transferbench)) return fallback;
    results.remarks.push_back(fmt::format("{}={} was applied", name, value->text));
    return value->text != "0";
  };
  const bool csv = layout_flag("OUTPUT_TO_CSV", false);
  const reporter::ReportOptions report{options.verbose, layout_flag("SHOW_BORDERS", true), options.columns};
  // That all of a fleet's files are stale or damaged is news, which must replace an earlier pass.
  if (!options.fleet || options.operands.empty()) outputs.spare_if_nothing_ran(results);
  outputs.write([&](reporter::Format format) {
    return interop::format_results(
        results, csv && format == reporter::Format::transferbench ? reporter::Format::transferbench_csv : format,
        report);
  });
}

void warn_of_idle_layout(const Outputs& outputs) {
  for (const char* name : {"OUTPUT_TO_CSV", "SHOW_BORDERS"}) {
    if (parser::variable(name) && !outputs.prints(reporter::Format::transferbench))
      print_error(fmt::format("warning: {} is set, and has no effect without --format transferbench", name));
  }
}

}  // namespace xferlab::cli
