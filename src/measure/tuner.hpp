#pragma once

#include <optional>

#include "machine/machine.hpp"
#include "measure/link_rates.hpp"
#include "measure/runner.hpp"
#include "model/description.hpp"
#include "model/key.hpp"

namespace xferlab::measure {

/// A way of doing a job, and how it fared. Over several cases, such as links or rank sets, figures are geometric means.
struct Score {
  Amendment choice;
  std::string label;
  CaseInfo info;  // of its first case
  double time_us = 0;
  double gb_per_s = 0;
  std::size_t cases = 1;
};

struct TunedSize {
  Bytes size = 0;
  Score winner;
  std::optional<Score> runner_up;   // the best with another executor or engine
  std::vector<Score> field;         // every executor, engine and prelaunch that ran
  std::optional<Floor> floor = {};  // of any schedule, where the links have been measured
};

/// A test, or one variant of it.
struct TunedTest {
  std::string test;
  std::string variant;
  std::vector<TunedSize> sizes;  // rising
};

struct Tuning {
  MachineRecord machine;
  std::vector<TunedTest> tests;
  Description description;  // the input, with the winners as `by_size` rules
  std::vector<Omission> skipped;
  std::vector<CaseResult> failures;  // candidates that broke, and tests that nothing could run
  std::vector<Finding> findings;     // the bounds that the winners miss
  bool interrupted = false;
};

/// A knob must gain this much to be worth setting.
inline constexpr double kKnobMargin = 0.03;
/// The winner of the last size keeps its place within this margin, so that noise does not cut ranges up.
inline constexpr double kTieMargin = 0.02;

/// `on_result` is shown the finalists of each size, with the choice as their variant.
Tuning tune(const Description& description, machine::Machine& machine, const StopFlag& stop,
            const ProgressObserver& observer, const ResultObserver& on_result);

}  // namespace xferlab::measure
