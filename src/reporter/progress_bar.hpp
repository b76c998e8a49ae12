#pragma once

#include "runner/runner.hpp"

namespace xferlab {

/// Draws on standard error if that is a terminal, and erases itself at the end.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const Progress& progress) const;

 private:
  bool enabled_;
};

}  // namespace xferlab
