#include "api/jobs/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "api/jobs/files.hpp"
#include "reporter/formats.hpp"

namespace xferlab::jobs {
namespace {

constexpr const char* kTail = "\n  ]\n}\n";

/// The rows that a killed run has left get the first free number.
void set_aside(const std::string& path) {
  std::error_code ignored;
  std::size_t number = 1;
  while (std::filesystem::exists(fmt::format("{}.{}", path, number), ignored)) ++number;
  std::filesystem::rename(path, fmt::format("{}.{}", path, number), ignored);
}

}  // namespace

Journal::Journal(std::string path, Results header) : path_(std::move(path)), simulated_(header.machine.simulated) {
  header.interrupted = true;
  head_ = reporter::results_json(header);
  head_.resize(head_.rfind(']'));
}

std::optional<std::string> Journal::left_beside(const std::string& output) {
  std::error_code ignored;
  return std::filesystem::exists(path_beside(output), ignored) ? std::optional(path_beside(output)) : std::nullopt;
}

Journal::~Journal() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Journal::write_at_end(const std::string& text) const {
  const std::string closed = text + kTail;
  return lseek(descriptor_, static_cast<off_t>(end_), SEEK_SET) >= 0 && write_all(descriptor_, closed) &&
         ftruncate(descriptor_, static_cast<off_t>(end_ + closed.size())) == 0;
}

std::string Journal::row_text(std::size_t position, const CaseResult& result) const {
  return (position == 0 ? head_ : ",") + "\n    " + reporter::case_line(result, simulated_);
}

void Journal::add(const CaseResult& result) {
  if (broken_) return;
  if (descriptor_ < 0) {
    constexpr mode_t kReadWrite = 0666;
    set_aside(path_);
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kReadWrite);
  }
  const std::string text = row_text(rows_, result);
  if (descriptor_ >= 0 && write_at_end(text)) {
    end_ += text.size();
    ++rows_;
    return;
  }
  const std::string cause = last_error();
  broken_ = true;
  if (rows_ == 0 || !write_at_end("")) discard();
  throw RunError(fmt::format("cannot keep finished rows in {}: {}", path_, cause));
}

void Journal::replace(std::span<const CaseResult> results) {
  if (broken_ || results.empty()) return;
  if (rows_ == 0) set_aside(path_);
  std::string text;
  for (std::size_t i = 0; i < results.size(); ++i) text += row_text(i, results[i]);
  try {
    replace_file(path_, text + kTail);
  } catch (const RunError&) {
    broken_ = true;
    throw;
  }
  rows_ = results.size();
}

void Journal::discard() {
  if (descriptor_ >= 0 || rows_ > 0) unlink(path_.c_str());
  rows_ = 0;
}

}  // namespace xferlab::jobs
