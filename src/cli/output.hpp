#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "job/files.hpp"
#include "reporter/formats.hpp"

namespace xferlab {

/// Throws RunError if the text cannot all be written.
void print_output(const std::string& text);
void print_error(const std::string& line);
/// What would settle the rows that are inconclusive: the advice that most of them have.
void print_advice(const Comparison& comparison);
void print_findings(const std::vector<Finding>& findings);

/// Prints a RunError, and goes on: a failed write must not hide what the results say.
ExitCode try_writing(const std::function<void()>& write);

/// For the processes of a job that do not report.
void silence_output();

/// Throws InputError if writing the outputs would destroy this input.
void require_not_output(const std::string& input, const Options& options);

/// Standard output in one format, and files in the formats that their extensions name.
class Outputs {
 public:
  /// Checks everything now. The first of `allowed` is the default.
  Outputs(const Options& options, std::span<const Format> allowed);

  [[nodiscard]] bool prints(Format format) const { return standard_ == format; }
  /// Whether any output is in the format.
  [[nodiscard]] bool has(Format format) const;

  /// For results that were cut short, and are not worth losing older ones for.
  void spare_old_files();

  /// Tries every output even if one fails, and then throws the first failure.
  void write(const std::function<std::string(Format)>& render) const;

 private:
  Format standard_;
  std::vector<std::pair<std::string, Format>> files_;
};

}  // namespace xferlab
