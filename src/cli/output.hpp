#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "reporter/formats.hpp"

namespace xferlab {

/// Throws RunError if the text cannot all be written.
void print_output(const std::string& text);
void print_error(const std::string& line);

/// Throws InputError unless the file can be written, so that a long run is not lost at its end.
void require_writable(const std::string& path);
/// Throws InputError if writing the outputs would destroy this input.
void require_not_output(const std::string& input, const Options& options);
/// Replaces the file in one step. Throws RunError, leaving any old file as it was.
void replace_file(const std::string& path, const std::string& text);

/// Standard output in one format, and files in the formats that their extensions name.
class Outputs {
 public:
  /// Checks everything now. The first of `allowed` is the default.
  Outputs(const Options& options, const std::vector<Format>& allowed);

  [[nodiscard]] bool prints(Format format) const { return standard_ == format; }

  /// Tries every output even if one fails, and then throws the first failure.
  void write(const std::function<std::string(Format)>& render) const;

 private:
  Format standard_;
  std::vector<std::pair<std::string, Format>> files_;
};

}  // namespace xferlab
