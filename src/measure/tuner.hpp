#pragma once

#include <map>
#include <optional>
#include <set>

#include "machine/machine.hpp"
#include "measure/link_rates.hpp"
#include "measure/runner.hpp"
#include "model/description.hpp"
#include "model/key.hpp"
#include "model/tuned_copy.hpp"

namespace xferlab::measure {

/// A way of doing a job, and how it fared. Over several cases, such as links or rank sets, figures are geometric means.
struct Score {
  Amendment choice;
  std::string label;
  CaseInfo info;  // of its first case
  double time_us = 0;
  double gb_per_s = 0;
  std::optional<double> busbw_gb_per_s;
  std::optional<double> load_slowdown;  // with a load; at least 1
  std::set<std::string> assumed_costs;  // of a simulated machine, which move its time
  std::size_t cases = 1;

  /// What `tune` makes least. A percent that the load loses weighs as much as a percent of the transfers' time.
  [[nodiscard]] double cost_us() const { return time_us * load_slowdown.value_or(1); }
};

/// What a search took. Times are on the machine's clock, which is simulated if the machine is.
struct Effort {
  std::size_t timed = 0;    // choices
  std::size_t skipped = 0;  // since they could not win
  std::size_t rounds = 0;
  std::size_t runs = 0;
  Micros spent{};    // in rounds
  Micros running{};  // of that, in runs; the rest is buffers, queues and checks

  Effort& operator+=(const Effort& other);
};

struct TunedSize {
  Bytes size = 0;
  Score winner;
  std::optional<Score> runner_up;             // the best with another executor, engine or algorithm
  std::optional<Score> given;                 // the description's own way, or the first of them that runs
  std::map<std::string, Score> engine_bests;  // by engine; the winner is one of them
  std::vector<Score> field;                   // every choice that was timed, if only by a trial
  std::map<std::string, Effort> efforts;      // by engine
  std::optional<Floor> floor;                 // of any schedule, where the links have been measured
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
  TunedCopies copies;
  bool interrupted = false;
};

/// Within this margin the winner of the last size keeps its place, so that noise does not cut ranges up, and otherwise
/// the choice that sets the fewest keys wins.
inline constexpr double kTieMargin = 0.02;

/// `on_result` is shown the finalists of each size, with the choice as their variant.
Tuning tune(const Description& description, machine::Machine& machine, const StopFlag& stop,
            const ProgressObserver& observer, const ResultObserver& on_result);

}  // namespace xferlab::measure
