#pragma once

#include <string>
#include <vector>

#include "analysis/outcome.hpp"
#include "executor/cluster/team.hpp"

namespace xferlab {

/// What is given for one side of a comparison only.
struct SideOptions {
  std::vector<std::string> overrides;
  std::string machine;
};

struct Options {
  std::string what;
  std::string line;
  std::string machine = "local";
  std::vector<std::string> overrides;
  std::vector<std::string> only;
  std::string format;
  std::vector<std::string> outputs;
  bool verbose = false;
  bool packets = false;
  std::string dialect = "gfx9";
  std::string trace;
  std::vector<std::string> baseline;
  std::string threshold;
  std::vector<std::string> operands;
  std::vector<std::string> versus;
  SideOptions a;
  SideOptions b;
  std::size_t rounds = 0;
  bool fleet = false;
  bool strict = false;
  std::size_t processes = 1;
  std::string duration;
  std::string deadline;
  std::optional<std::size_t> node;

  std::vector<std::string> arguments;  // the program's own, for its workers
  std::optional<int> employer;         // if this is a worker: its socket

  Team* team = nullptr;  // if a launcher has started several processes

  [[nodiscard]] bool reports() const { return team == nullptr || team->leads(); }
};

ExitCode run_command(const Options& options);
ExitCode compare_command(const Options& options);
ExitCode tune_command(const Options& options);
ExitCode plan_command(const Options& options);
ExitCode convert_command(const Options& options);
ExitCode report_command(const Options& options);
ExitCode trend_command(const Options& options);
ExitCode topology_command(const Options& options);
ExitCode explain_command(const Options& options);
ExitCode calibrate_command(const Options& options);
ExitCode doctor_command(const Options& options);
ExitCode presets_command(const Options& options);
ExitCode keys_command(const Options& options);
ExitCode schema_command(const Options& options);
ExitCode decode_command(const Options& options);

}  // namespace xferlab
