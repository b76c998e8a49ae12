#pragma once

#include <string>
#include <vector>

#include "cli/exit_code.hpp"

namespace xferlab {

struct Options {
  std::string what;
  std::string machine = "local";
  std::vector<std::string> overrides;
  std::vector<std::string> only;
  std::string format;
  std::vector<std::string> outputs;
  bool verbose = false;
  bool packets = false;
  std::string dialect = "gfx9";
};

ExitCode run_command(const Options& options);
ExitCode plan_command(const Options& options);
ExitCode convert_command(const Options& options);
ExitCode report_command(const Options& options);
ExitCode topology_command(const Options& options);
ExitCode presets_command(const Options& options);
ExitCode keys_command(const Options& options);
ExitCode decode_command(const Options& options);

}  // namespace xferlab
