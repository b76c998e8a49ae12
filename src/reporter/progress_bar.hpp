#pragma once

#include "measure/runner.hpp"

namespace xferlab {

/// Draws on standard error if that is a terminal, and erases itself at the end.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  [[nodiscard]] ProgressObserver observer() const {
    return [this](const Progress& progress) { show(progress); };
  }

  /// Makes room for a line of text.
  void clear() const;

 private:
  void show(const Progress& progress) const;

  bool enabled_;
};

}  // namespace xferlab
