#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/moment.hpp"
#include "model/case_info.hpp"
#include "model/machine_record.hpp"
#include "model/program.hpp"
#include "model/trace.hpp"
#include "model/verdict.hpp"

namespace xferlab {

inline constexpr std::uint64_t kFormatVersion = 1;

/// Something left out on purpose: a test whose requirements are not met, or sizes that do not fit.
struct Omission {
  std::string test;
  std::string reason;
  bool lapses = false;  // it had a bound that is allowed to go unjudged

  [[nodiscard]] std::string text() const { return test + ": " + reason; }
};

/// A part of the machine that could lose half of its rate, and fail no case of a health check.
struct UnjudgedPart {
  std::string part;
  std::string reason;
};

struct Round {
  std::vector<double> samples_us;
  std::size_t process = 0;

  bool operator==(const Round&) const = default;
};

/// Where the time of one queue goes.
struct Phases {
  double control_us = 0;   // on the host: building the packets, writing the ring and the doorbell
  double build_us = 0;     // the first of those
  double schedule_us = 0;  // from the doorbell, or the trigger, until the engine has the packets
  double copy_us = 0;
  double sync_us = 0;  // getting the signal to the host

  bool operator==(const Phases&) const = default;
};

inline constexpr std::array kPhaseMembers{&Phases::control_us, &Phases::build_us, &Phases::schedule_us,
                                          &Phases::copy_us, &Phases::sync_us};

/// With `per_transfer`: how long after the start of a run the host saw the last of a transfer's queues finish.
struct TransferTime {
  std::vector<Place> from;
  std::vector<Place> to;
  Device by;
  std::string engine;
  std::uint64_t workers = 0;  // 0: the engine's choice
  Bytes bytes = 0;
  Bytes moved_bytes = 0;  // counted as a case's are
  double mean_us = 0;
  std::vector<double> samples_us = {};  // what that is the mean of, if the plan keeps them; not saved

  bool operator==(const TransferTime&) const = default;
};

/// What held back the clocks of a case's GPUs.
struct Throttling {
  std::string causes;  // in words; empty if nothing did

  [[nodiscard]] bool occurred() const { return !causes.empty(); }
  bool operator==(const Throttling&) const = default;
};

/// The record of a case.
struct CaseResult {
  CaseInfo info;
  bool validated = false;
  std::vector<Round> rounds;  // empty unless the status is ok
  std::optional<double> submit_us;
  std::optional<Phases> phases;
  std::string mechanism;  // what the engines say that they ran
  std::string pages;      // where host pages landed
  std::vector<TransferTime> transfers;
  std::set<Caveat> caveats;
  bool by_copy_engines = false;          // they, and nothing else, were seen to move its bytes
  std::set<std::string> assumed_costs;   // of a simulated machine, which move its time; as machine files name them
  std::vector<Field> observations;       // what was seen beside the times, by the names of their columns
  std::optional<Throttling> throttling;  // if the GPUs say
  Judgement judgement;
  Trace trace;  // not saved

  /// Keeps them in the order of their names, so that equal records compare equal.
  void observe(std::string name, Value value) {
    const auto place = std::ranges::lower_bound(observations, name, {}, &Field::name);
    observations.insert(place, {std::move(name), std::move(value)});
  }

  bool operator==(const CaseResult&) const = default;
};

/// How a node of a fleet did, beside the others.
struct Standing {
  FleetNode node;
  std::optional<double> score;  // its rate over the median of the others', as a geometric mean over the cases
  std::optional<double> worst;  // the same for `worst_case` alone
  std::string worst_case;
  std::string problem;    // empty unless it is an outlier
  std::string kind = {};  // of the nodes that it is ranked among; empty if it has no results
};

struct Results {
  std::string program_version;
  std::optional<Moment> started;
  MachineRecord machine;
  std::vector<SourceText> sources;
  std::vector<std::string> overrides;
  std::vector<CaseResult> cases;
  std::vector<Omission> skipped;
  std::vector<Finding> findings;
  std::vector<Standing> fleet;  // worst first
  std::vector<RunNote> remarks;
  bool interrupted = false;                                  // it ended before its last case
  bool strict = false;                                       // its findings include what only --strict objects to
  std::optional<std::vector<UnjudgedPart>> not_judged = {};  // if the run is a health check
};

}  // namespace xferlab
