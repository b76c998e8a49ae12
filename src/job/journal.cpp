#include "job/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "job/files.hpp"
#include "reporter/formats.hpp"

namespace xferlab {
namespace {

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
  head_ = results_json(header);
  head_.resize(head_.rfind(']'));
}

Journal::~Journal() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Journal::write_at_end(const std::string& text) const {
  const std::string closed = text + "\n  ]\n}\n";
  return lseek(descriptor_, static_cast<off_t>(end_), SEEK_SET) >= 0 && write_all(descriptor_, closed) &&
         ftruncate(descriptor_, static_cast<off_t>(end_ + closed.size())) == 0;
}

void Journal::add(const CaseResult& result) {
  if (broken_) return;
  if (descriptor_ < 0) {
    constexpr mode_t kReadWrite = 0666;
    set_aside(path_);
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kReadWrite);
  }
  const std::string text = (rows_ == 0 ? head_ : ",") + "\n    " + case_line(result, simulated_);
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

void Journal::discard() {
  if (descriptor_ >= 0) unlink(path_.c_str());
  rows_ = 0;
}

}  // namespace xferlab
