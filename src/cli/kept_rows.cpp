#include "cli/kept_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "api/jobs/files.hpp"
#include "cli/output.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab::cli {
namespace {

/// The JSON output, or else the first file.
std::optional<std::string> main_output(std::vector<std::string> outputs) {
  std::erase_if(outputs, jobs::is_special);
  std::ranges::stable_partition(outputs, is_json_name);
  return outputs.empty() ? std::nullopt : std::optional(outputs.front());
}

/// Beside the output, or else among the temporary files.
std::string journal_path(const std::optional<std::string>& output, const std::string& side) {
  std::error_code ignored;
  const std::string temporary = std::filesystem::temp_directory_path(ignored) / jobs::unique_file_name();
  return jobs::Journal::path_beside(output.value_or(temporary) + (side.empty() ? "" : "." + side));
}

void tell(const std::string& line) {
  reporter::ProgressBar().clear();
  print_error(printable(line));
}

}  // namespace

KeptRows::KeptRows(const Options& options, Results header, const std::string& side)
    : output_(main_output(options.outputs)),
      journal_(journal_path(output_, side), std::move(header)),
      reports_(options.reports()) {
  if (options.outputs.empty()) announce_at_ = std::chrono::steady_clock::now() + std::chrono::seconds(30);
}

void KeptRows::add(const CaseResult& result) {
  keep([&] { journal_.add(result); });
}

void KeptRows::add_pass(const CaseResult& pass) {
  if (pool_.add(pass) && !next_saving_) {
    add(pass);
  } else {
    replace([this] { return pool_.rows(); });
  }
}

void KeptRows::replace(const std::function<std::vector<CaseResult>()>& rows) {
  constexpr int kWorkForEachSaving = 20;
  const auto start = std::chrono::steady_clock::now();
  if (start < next_saving_) return;
  keep([&] { journal_.replace(rows()); });
  next_saving_ = start + kWorkForEachSaving * (std::chrono::steady_clock::now() - start);
}

void KeptRows::keep(const std::function<void()>& write) {
  try {
    if (reports_) write();
  } catch (const RunError& error) {
    tell(fmt::format("warning: {}", error.what()));
  }
  const auto path = journal_.path();
  if (!path || !announce_at_ || std::chrono::steady_clock::now() < *announce_at_) return;
  tell("until this run ends, its finished rows are in " + *path);
  announce_at_.reset();
}

analysis::ExitCode KeptRows::hand_over(std::span<KeptRows* const> all, const std::function<void()>& write) {
  std::optional<std::vector<std::string>> unwritten;
  const analysis::ExitCode code = try_writing([&] {
    try {
      write();
    } catch (const OutputError& error) {
      unwritten = error.files();
      throw;
    }
  });
  for (KeptRows* rows : all) {
    // Beside a complete file, a journal would say that its run had not finished.
    const bool is_saved = unwritten && rows->output_ && std::ranges::count(*unwritten, *rows->output_) == 0;
    if (code == analysis::ExitCode::fine || is_saved) rows->journal_.discard();
    if (const auto path = rows->journal_.path()) print_error(printable("the rows are in " + *path));
  }
  return code;
}

}  // namespace xferlab::cli
