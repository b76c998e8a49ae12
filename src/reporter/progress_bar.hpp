#pragma once

#include "measure/runner.hpp"

namespace xferlab::reporter {

/// Draws on standard error if that is a terminal, and erases itself at the end.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  [[nodiscard]] measure::ProgressObserver observer() const {
    return [this](const measure::Progress& progress) { show(progress); };
  }

  /// Makes room for a line of text.
  void clear() const;

 private:
  void show(const measure::Progress& progress) const;

  bool enabled_;
};

}  // namespace xferlab::reporter
