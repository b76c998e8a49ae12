#include "cli/output.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

namespace xferlab {
namespace {

namespace fs = std::filesystem;

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  return true;
}

/// The file that a path means, so that a symbolic link is followed and not replaced.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : target;
}

bool is_special(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

std::optional<Format> allowed_format(std::string_view word, const std::vector<Format>& allowed) {
  const auto format = keyword_value<Format>(word);
  return format && std::ranges::find(allowed, *format) != allowed.end() ? format : std::nullopt;
}

std::string format_hint(std::string_view word, const std::vector<Format>& allowed) {
  std::vector<std::string> names;
  names.reserve(allowed.size());
  for (const Format format : allowed) names.push_back(name_of(format));
  return suggestion(word, names);
}

}  // namespace

void print_output(const std::string& text) {
  if (!write_all(STDOUT_FILENO, text)) throw RunError("cannot write to standard output: " + last_error());
}

void print_error(const std::string& line) { std::cerr << line << '\n'; }

void require_writable(const std::string& path) {
  const fs::path target = resolved(path);
  std::error_code ignored;
  if (fs::is_directory(target, ignored)) throw InputError(fmt::format("cannot write {}: it is a folder", path));
  const bool file_allows = !fs::exists(path, ignored) || access(path.c_str(), W_OK) == 0;
  if (!file_allows || (!is_special(path) && access((target.parent_path() / ".").c_str(), W_OK) != 0)) {
    throw InputError(fmt::format("cannot write {}: {}", path, last_error()));
  }
}

void require_not_output(const std::string& input, const Options& options) {
  std::error_code ignored;
  const auto is_input = [&](const std::string& path) { return fs::equivalent(input, path, ignored); };
  if (is_input(options.trace) || std::ranges::any_of(options.outputs, is_input)) {
    throw InputError(fmt::format("{} is an input, and writing to it would lose it", input));
  }
}

void replace_file(const std::string& path, const std::string& text) {
  const bool in_place = is_special(path);
  const fs::path target = resolved(path);
  const std::string draft =
      in_place ? path : (target.parent_path() / fmt::format(".xferlab-{}.tmp", getpid())).string();
  constexpr mode_t kReadWrite = 0666;
  const int descriptor =
      open(draft.c_str(), O_WRONLY | O_CLOEXEC | (in_place ? 0 : O_CREAT | O_TRUNC | O_NOFOLLOW), kReadWrite);
  bool done = descriptor >= 0 && write_all(descriptor, text);
  if (done && !in_place) {
    struct stat old{};
    if (stat(target.c_str(), &old) == 0) fchmod(descriptor, old.st_mode);
    done = fsync(descriptor) == 0 && rename(draft.c_str(), target.c_str()) == 0;
  }
  const std::string cause = done ? "" : last_error();
  if (descriptor >= 0) close(descriptor);
  if (done) return;
  if (!in_place) unlink(draft.c_str());
  throw RunError(fmt::format("cannot write {}: {}", path, cause));
}

Outputs::Outputs(const Options& options, const std::vector<Format>& allowed) : standard_(allowed.front()) {
  const std::string& format = options.format;
  if (!format.empty()) {
    const auto chosen = allowed_format(format, allowed);
    if (!chosen)
      throw InputError(
          fmt::format("--format: this command has no format '{}'{}", format, format_hint(format, allowed)));
    standard_ = *chosen;
  }
  for (const auto& path : options.outputs) {
    const std::string dotted = fs::path(path).extension().string();
    const std::string extension = dotted.empty() ? "" : dotted.substr(1);
    const auto chosen = allowed_format(extension, allowed);
    if (!chosen && format.empty() && !extension.empty()) {
      throw InputError(
          fmt::format("--output: the extension of {} names no format{}", path, format_hint(extension, allowed)));
    }
    require_writable(path);
    files_.emplace_back(path, chosen.value_or(standard_));
  }
}

void Outputs::write(const std::function<std::string(Format)>& render) const {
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
