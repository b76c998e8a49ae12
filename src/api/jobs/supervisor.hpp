#pragma once

#include "analysis/outcome.hpp"
#include "api/jobs/job.hpp"

namespace xferlab::jobs {

struct Supervision {
  std::vector<std::string> arguments;  // this program's own
  std::size_t processes = 1;
  bool may_add_processes = false;  // for the cases that have not reached their `precision`
  std::string machine;             // as it was named, in case no process gets as far as opening it
  /// Once told to stop: why, or nothing if it was an interrupt.
  std::function<std::optional<std::string>()> why_stopped;
  std::function<void(const Results&)> on_header;
  measure::ResultObserver on_result;
  measure::ProgressObserver on_progress;
  std::function<void(const std::string&)> on_message;  // each distinct line of the processes' standard error
};

/// Runs a job in fresh processes, one after another, and judges their pooled rows. This process opens no driver, so it
/// ends on time whatever the hardware does. If the first process refuses the job, it gives that one's exit code.
std::variant<Results, analysis::ExitCode> supervise(const Supervision& supervision, const StopFlag& stop);

}  // namespace xferlab::jobs
