#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/jobs/files.hpp"
#include "cli/commands.hpp"
#include "reporter/formats.hpp"

namespace xferlab::cli {

/// Throws RunError if the text cannot all be written.
void print_output(const std::string& text);
void print_error(const std::string& line);
/// What would settle the rows that are inconclusive: the advice that most of them have.
void print_advice(const analysis::Comparison& comparison);
void print_findings(const std::vector<Finding>& findings);

/// Prints a RunError, and goes on: a failed write must not hide what the results say.
analysis::ExitCode try_writing(const std::function<void()>& write);

/// For the processes of a job that do not report.
void silence_output();

/// The results that an output holds before it is replaced; nothing if it is another kind of file.
std::optional<Results> old_results(const std::string& output);
/// For a run that was cut short or measured nothing: whether the output holds something better, which it then says.
bool spare_old_file(const std::string& output);

/// Some outputs could not be written. The others were.
class OutputError : public RunError {
 public:
  OutputError(const std::string& cause, std::vector<std::string> files) : RunError(cause), files_(std::move(files)) {}
  /// None, if it was only standard output.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

 private:
  std::vector<std::string> files_;
};

/// Standard output in one format, and files in the formats that their extensions name.
class Outputs {
 public:
  /// Checks everything now. The first of `allowed` is the default.
  Outputs(const Options& options, std::span<const reporter::Format> allowed);

  [[nodiscard]] bool prints(reporter::Format format) const { return standard_ == format; }
  /// Whether any output is in the format.
  [[nodiscard]] bool has(reporter::Format format) const;

  /// For a report that is not worth losing an older one for. JUnit and Prometheus files must still tell of it.
  void spare_old_files();
  /// Writes no file in this format.
  void drop_files(reporter::Format format);
  /// The same if nothing ran. The results then go beside a file in JSON, so that it does not pass for the latest run's.
  void spare_if_nothing_ran(const Results& results);

  /// Tries every output even if one fails, and then throws OutputError with the first cause.
  void write(const std::function<std::string(reporter::Format)>& render) const;

 private:
  reporter::Format standard_;
  std::vector<std::pair<std::string, reporter::Format>> files_;
};

}  // namespace xferlab::cli
