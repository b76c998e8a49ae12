#include "cli/kept_rows.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/output.hpp"
#include "reporter/progress_bar.hpp"

namespace xferlab {
namespace {

/// Beside the JSON output, or else the first file, or else among the temporary files.
std::string journal_path(std::vector<std::string> outputs, const std::string& side) {
  std::erase_if(outputs, is_special);
  std::ranges::stable_partition(outputs, is_json_name);
  if (outputs.empty()) {
    std::error_code ignored;
    outputs.push_back(std::filesystem::temp_directory_path(ignored) / fmt::format("xferlab-{}", getpid()));
  }
  return Journal::path_beside(outputs.front() + (side.empty() ? "" : "." + side));
}

void tell(const std::string& line) {
  ProgressBar().clear();
  print_error(printable(line));
}

}  // namespace

KeptRows::KeptRows(const Options& options, Results header, const std::string& side)
    : journal_(journal_path(options.outputs, side), std::move(header)), reports_(options.reports()) {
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

ExitCode KeptRows::hand_over(std::span<KeptRows* const> all, const std::function<void()>& write) {
  const ExitCode code = try_writing(write);
  for (KeptRows* rows : all) {
    if (code == ExitCode::fine) rows->journal_.discard();
    if (const auto path = rows->journal_.path()) print_error(printable("the rows are in " + *path));
  }
  return code;
}

}  // namespace xferlab
