#include "reporter/progress_bar.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

namespace xferlab::reporter {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) == 1) {}

void ProgressBar::clear() const {
  if (enabled_) std::cerr << kEraseLine;
}

void ProgressBar::show(const measure::Progress& progress) const {
  constexpr std::size_t kWidth = 24;
  if (!enabled_) return;
  const std::size_t filled = kWidth * progress.done / progress.total;
  std::string line = fmt::format("[{:#<{}}{:.<{}}] {}/{} {}", "", filled, "", kWidth - filled, progress.done,
                                 progress.total, progress.label);
  line.resize(std::min(line.size(), terminal_columns() - 1));
  std::cerr << std::string(kEraseLine) + printable(line);
}

}  // namespace xferlab::reporter
