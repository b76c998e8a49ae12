#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "reporter/explanation.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab {

ExitCode explain_command(const Options& options) {
  if (options.team != nullptr)
    throw InputError("explain follows one process; for a cluster, give it a machine file with 'nodes'");
  Outputs outputs(options, kExplanationFormats);
  const Job job = prepare_run(options);
  const Results results = run_job(job, catch_interrupts(), {.traced = true, .on_progress = ProgressBar().observer()});
  const Fabric fabric(job.machine->topology());
  if (nothing_ran(results)) outputs.spare_old_files();
  outputs.write(
      [&](Format format) { return format_explanation(results, job.planned.cases, fabric, format, options.verbose); });
  return results.interrupted ? ExitCode::interrupted : conclude(infos_of(results.cases));
}

}  // namespace xferlab
