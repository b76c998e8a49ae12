#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>

namespace xferlab {
namespace {

namespace fs = std::filesystem;

bool silenced = false;  // NOLINT(*-non-const-global-variables): as standard output itself is

}  // namespace

void print_output(const std::string& text) {
  if (!silenced && !write_all(STDOUT_FILENO, text)) throw RunError("cannot write to standard output: " + last_error());
}

void print_error(const std::string& line) {
  if (!silenced) std::cerr << line + '\n';
}

ExitCode try_writing(const std::function<void()>& write) {
  try {
    write();
    return ExitCode::fine;
  } catch (const RunError& error) {
    print_error("error: " + printable(error.what()));
    return ExitCode::could_not_run;
  }
}

void print_advice(const Comparison& comparison) {
  std::map<std::string_view, std::size_t> counts;
  for (const auto& row : comparison.rows) {
    if (row.verdict == Verdict::inconclusive) ++counts[row.reason];
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  if (most != counts.end()) print_error(fmt::format("{} inconclusive: {}", most->second, most->first));
}

void print_findings(const std::vector<Finding>& findings) {
  for (const auto& finding : findings) print_error(printable(finding.text()));
}

void silence_output() { silenced = true; }

void require_not_output(const std::string& input, const Options& options) {
  std::error_code ignored;
  const auto is_input = [&](const std::string& path) { return fs::equivalent(input, path, ignored); };
  if (is_input(options.trace) || std::ranges::any_of(options.outputs, is_input)) {
    throw InputError(fmt::format("{} is an input, and writing to it would lose it", input));
  }
}

Outputs::Outputs(const Options& options, std::span<const Format> allowed) : standard_(allowed.front()) {
  const std::string& format = options.format;
  if (!format.empty()) standard_ = format_named(format, allowed);
  for (const auto& path : options.outputs) {
    const std::string dotted = fs::path(path).extension().string();
    const std::string extension = dotted.empty() ? "" : dotted.substr(1);
    const auto chosen = find_format(folded(extension) == "xml" ? "junit" : extension, allowed);
    if (!chosen && format.empty() && !extension.empty()) {
      throw InputError(
          fmt::format("--output: the extension of {} names no format{}", path, format_hint(extension, allowed)));
    }
    if (options.reports()) require_writable(path);
    if (std::error_code ignored;
        !options.trace.empty() && !is_special(path) &&
        fs::weakly_canonical(fs::absolute(path), ignored) == fs::weakly_canonical(fs::absolute(options.trace), ignored))
      throw InputError(fmt::format("--trace and --output are both {}, and one would replace the other", path));
    files_.emplace_back(path, chosen.value_or(standard_));
  }
}

bool Outputs::has(Format format) const {
  return prints(format) || std::ranges::find(files_, format, &decltype(files_)::value_type::second) != files_.end();
}

void Outputs::spare_old_files() {
  std::error_code ignored;
  std::erase_if(files_, [&ignored](const auto& file) {
    return !is_scorecard(file.second) && fs::is_regular_file(file.first, ignored);
  });
}

void Outputs::write(const std::function<std::string(Format)>& render) const {
  if (silenced) return;
  std::string failure;
  const auto attempt = [&failure](const auto& action) {
    try {
      action();
    } catch (const RunError& error) {
      if (failure.empty()) failure = error.what();
    }
  };
  for (const auto& file : files_) attempt([&] { replace_file(file.first, render(file.second)); });
  attempt([&] { print_output(render(standard_)); });
  if (!failure.empty()) throw RunError(failure);
}

}  // namespace xferlab
