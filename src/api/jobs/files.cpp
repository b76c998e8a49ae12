#include "api/jobs/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "parser/documents/output_guard.hpp"

namespace xferlab::jobs {
namespace {

namespace fs = std::filesystem;

/// The file that a path means, so that a symbolic link is followed and not replaced.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : target;
}

}  // namespace

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  return true;
}

bool is_special(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

std::string unique_file_name() {
  std::random_device random;
  return fmt::format("xferlab-{:08x}{:08x}", random(), random());
}

void reserve_output(const std::string& path) {
  const fs::path target = resolved(path);
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) throw InputError(fmt::format("cannot write {}: it is a folder", path));
  const bool file_allows = !fs::exists(path, ignored) || access(path.c_str(), W_OK) == 0;
  if (!file_allows || (!is_special(path) && access((target.parent_path() / ".").c_str(), W_OK) != 0)) {
    throw InputError(fmt::format("cannot write {}: {}", path, last_error()));
  }
  parser::declare_output(path);
}

void replace_file(const std::string& path, const std::string& text) {
  const bool in_place = is_special(path);
  const fs::path target = resolved(path);
  const std::string draft =
      in_place ? path : (target.parent_path() / fmt::format(".{}.tmp", unique_file_name())).string();
  constexpr mode_t kReadWrite = 0666;
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_EXCL), kReadWrite);
  bool done = descriptor >= 0 && write_all(descriptor, text);
  if (done && !in_place) {
    struct stat old{};
    if (stat(target.c_str(), &old) == 0) fchmod(descriptor, old.st_mode);
    done = fsync(descriptor) == 0 && rename(draft.c_str(), target.c_str()) == 0;
  }
  const std::string cause = done ? "" : last_error();
  if (descriptor >= 0) close(descriptor);
  if (done) return;
  if (!in_place && descriptor >= 0) unlink(draft.c_str());
  throw RunError(fmt::format("cannot write {}: {}", path, cause));
}

std::optional<std::string> failed_run_beside(const std::string& output) {
  std::error_code ignored;
  return fs::exists(failed_run_path(output), ignored) ? std::optional(failed_run_path(output)) : std::nullopt;
}

}  // namespace xferlab::jobs
