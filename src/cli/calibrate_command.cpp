#include "base/text.hpp"
#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "measure/calibration.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab::cli {

analysis::ExitCode calibrate_command(const Options& options) {
  if (options.team != nullptr) throw InputError("calibrate measures one machine; run it without a launcher");
  const Outputs outputs(options, reporter::kDescriptionFormats);
  Options probing = options;
  probing.what = "calibration";
  const jobs::Job job = prepare_job(probing);
  const Results results = jobs::run_job(job, catch_interrupts(), {.on_progress = reporter::ProgressBar().observer()});
  if (results.interrupted) return analysis::ExitCode::interrupted;
  if (const analysis::ExitCode code = conclude(analysis::infos_of(results.cases));
      code == analysis::ExitCode::wrong_data)
    return code;
  const measure::Calibration fit =
      measure::calibrate(job.machine->topology().members().front(), job.description, results.cases);
  if (outputs.has(reporter::Format::json)) {  // which has no comments
    for (const auto& remark : fit.remarks) print_error(printable(remark));
  }
  outputs.write(
      [&fit](reporter::Format format) { return measure::machine_file_text(fit, format == reporter::Format::json); });
  return analysis::ExitCode::fine;
}

}  // namespace xferlab::cli
