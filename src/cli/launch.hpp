#pragma once

#include "cli/commands.hpp"

namespace xferlab::cli {

struct CliCommand {
  std::string name;
  analysis::ExitCode (*action)(const Options&) = nullptr;
  bool uses_machine = false;  // if not, only the leader of a job need run it
};

/// Runs a command, alone or as one process of a job, and turns what it throws into a message and an exit code.
analysis::ExitCode launch(const CliCommand& command, Options options);

/// Prints what the command threw.
analysis::ExitCode report_exception(const std::exception& error);

}  // namespace xferlab::cli
