#include "base/text.hpp"
#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "measure/calibration.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab {

ExitCode calibrate_command(const Options& options) {
  if (options.team != nullptr) throw InputError("calibrate measures one machine; run it without a launcher");
  const Outputs outputs(options, std::array{Format::yaml, Format::json});
  Options probing = options;
  probing.what = "calibration";
  const Job job = prepare_job(probing);
  const Results results = run_job(job, catch_interrupts(), {.on_progress = ProgressBar().observer()});
  if (results.interrupted) return ExitCode::interrupted;
  if (const ExitCode code = conclude(infos_of(results.cases)); code == ExitCode::wrong_data) return code;
  const Calibration fit = calibrate(job.machine->topology().members().front(), job.description, results.cases);
  if (outputs.has(Format::json)) {  // which has no comments
    for (const auto& remark : fit.remarks) print_error(printable(remark));
  }
  outputs.write([&fit](Format format) { return machine_file_text(fit, format == Format::json); });
  return ExitCode::fine;
}

}  // namespace xferlab
