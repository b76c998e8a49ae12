#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>

#include "parser/documents/output_guard.hpp"
#include "parser/results_file.hpp"

namespace xferlab::cli {
namespace {

namespace fs = std::filesystem;

bool silenced = false;  // NOLINT(*-non-const-global-variables): as standard output itself is

}  // namespace

void print_output(const std::string& text) {
  if (!silenced && !jobs::write_all(STDOUT_FILENO, text))
    throw RunError("cannot write to standard output: " + last_error());
}

void print_error(const std::string& line) {
  if (!silenced) std::cerr << line + '\n';
}

analysis::ExitCode try_writing(const std::function<void()>& write) {
  try {
    write();
    return analysis::ExitCode::fine;
  } catch (const RunError& error) {
    print_error("error: " + printable(error.what()));
    return analysis::ExitCode::could_not_run;
  }
}

void print_advice(const analysis::Comparison& comparison) {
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

std::optional<Results> old_results(const std::string& output) {
  std::optional<Results> results;
  try {
    parser::inspect_outputs([&] { results = parser::ResultsReader().try_read(parser::read_source(output)); });
  } catch (const InputError&) {
    return std::nullopt;
  }
  return results;
}

bool spare_old_file(const std::string& output) {
  if (std::error_code ignored; !fs::is_regular_file(output, ignored) || fs::is_empty(output, ignored)) return false;
  if (const auto old = old_results(output); old && std::ranges::none_of(old->cases, &CaseResult::validated))
    return false;
  print_error(printable(output + " is left as it was, since this run was cut short or measured nothing"));
  return true;
}

Outputs::Outputs(const Options& options, std::span<const reporter::Format> allowed) : standard_(allowed.front()) {
  const std::string& format = options.format;
  if (!format.empty()) standard_ = reporter::format_named(format, allowed);
  for (const auto& path : options.outputs) {
    const std::string dotted = fs::path(path).extension().string();
    const std::string extension = dotted.empty() ? "" : dotted.substr(1);
    const auto chosen = reporter::find_format(folded(extension) == "xml" ? "junit" : extension, allowed);
    if (!chosen && format.empty() && !extension.empty()) {
      throw InputError(fmt::format("--output: the extension of {} names no format{}", path,
                                   suggestion(extension, reporter::format_names(allowed))));
    }
    if (options.reports()) jobs::reserve_output(path);
    if (std::error_code ignored;
        !options.trace.empty() && !jobs::is_special(path) &&
        fs::weakly_canonical(fs::absolute(path), ignored) == fs::weakly_canonical(fs::absolute(options.trace), ignored))
      throw InputError(fmt::format("--trace and --output are both {}, and one would replace the other", path));
    files_.emplace_back(path, chosen.value_or(standard_));
  }
}

bool Outputs::has(reporter::Format format) const {
  return prints(format) || std::ranges::find(files_, format, &decltype(files_)::value_type::second) != files_.end();
}

void Outputs::spare_old_files() {
  std::erase_if(files_,
                [](const auto& file) { return !reporter::is_scorecard(file.second) && spare_old_file(file.first); });
}

void Outputs::drop_files(reporter::Format format) {
  std::erase_if(files_, [format](const auto& file) { return file.second == format; });
}

void Outputs::spare_if_nothing_ran(const Results& results) {
  if (!analysis::nothing_ran(results)) return;
  const auto asked = files_;
  spare_old_files();
  for (const auto& file : asked) {
    if (file.second == reporter::Format::json && std::ranges::count(files_, file) == 0)
      files_.emplace_back(jobs::failed_run_path(file.first), reporter::Format::json);
  }
}

void Outputs::write(const std::function<std::string(reporter::Format)>& render) const {
  if (silenced) return;
  std::string failure;
  const auto succeeds = [&failure](const auto& action) {
    try {
      action();
      return true;
    } catch (const RunError& error) {
      if (failure.empty()) failure = error.what();
      return false;
    }
  };
  std::vector<std::string> unwritten;
  for (const auto& file : files_) {
    if (!succeeds([&] { jobs::replace_file(file.first, render(file.second)); })) {
      unwritten.push_back(file.first);
    } else if (std::error_code ignored; file.second == reporter::Format::json) {
      fs::remove(jobs::failed_run_path(file.first), ignored);
    }
  }
  succeeds([&] { print_output(render(standard_)); });
  if (!failure.empty()) throw OutputError(failure, std::move(unwritten));
}

}  // namespace xferlab::cli
