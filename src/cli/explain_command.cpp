#include "cli/interrupts.hpp"
#include "cli/output.hpp"
#include "cli/preparation.hpp"
#include "reporter/explanation.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab::cli {

analysis::ExitCode explain_command(const Options& options) {
  if (options.team != nullptr)
    throw InputError("explain follows one process; for a cluster, give it a machine file with 'nodes'");
  Outputs outputs(options, reporter::kExplanationFormats);
  const jobs::Job job = prepare_run(options);
  const Results results =
      jobs::run_job(job, catch_interrupts(), {.traced = true, .on_progress = reporter::ProgressBar().observer()});
  const machine::Fabric fabric(job.machine->topology());
  if (analysis::nothing_ran(results)) outputs.spare_old_files();
  outputs.write([&](reporter::Format format) {
    return reporter::format_explanation(results, job.planned.cases, fabric, format, options.verbose);
  });
  return results.interrupted ? analysis::ExitCode::interrupted : conclude(analysis::infos_of(results.cases));
}

}  // namespace xferlab::cli
