#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/case_info.hpp"
#include "model/machine_record.hpp"
#include "model/moment.hpp"
#include "model/program.hpp"
#include "model/verdict.hpp"

namespace xferlab {

struct Case;

inline constexpr std::uint64_t kFormatVersion = 1;

/// A case that cannot run, with as much as was settled before that was known.
struct Refusal {
  Dispatch dispatch;
  bool too_large = false;  // for the machine's memory
};

struct Runnable {
  Program program;
  std::optional<Program> stamped = {};  // the same with timestamps, for `phases`
};

struct PlannedCase {
  CaseInfo info;
  Settings settings;
  std::variant<Refusal, Runnable> outcome;
  std::shared_ptr<const Case> collective = {};  // what it was planned from, if it has a goal
  bool keeps_transfer_samples = false;  // they can take much memory, and few pages show them

  /// An empty one if it is refused.
  [[nodiscard]] const Program& program() const {
    static const Program kNone;
    return std::holds_alternative<Runnable>(outcome) ? std::get<Runnable>(outcome).program : kNone;
  }
  [[nodiscard]] const Dispatch& dispatch() const {
    return std::holds_alternative<Refusal>(outcome) ? std::get<Refusal>(outcome).dispatch : program();
  }
};

/// Something left out on purpose: a test whose requirements are not met, or sizes that do not fit.
struct Omission {
  std::string test;
  std::string reason;
  bool lapses = false;  // it takes a bound with it, and may

  [[nodiscard]] std::string text() const { return test + ": " + reason; }
};

struct PlannedRun {
  std::vector<PlannedCase> cases;
  std::vector<Omission> skipped;
  std::vector<Finding> unjudged;  // the bounds that went with those, and may not
};

struct Round {
  std::vector<double> samples_us;
  std::size_t process = 0;
};

/// Where the time of one queue goes.
struct Phases {
  double control_us = 0;   // on the host: building the packets, writing the ring and the doorbell
  double build_us = 0;     // the first of those
  double schedule_us = 0;  // from the doorbell, or the trigger, until the engine has the packets
  double copy_us = 0;
  double sync_us = 0;  // getting the signal to the host
};

inline constexpr std::array<std::pair<const char*, double Phases::*>, 5> kPhaseColumns{
    {{"control_us", &Phases::control_us},
     {"schedule_us", &Phases::schedule_us},
     {"copy_us", &Phases::copy_us},
     {"sync_us", &Phases::sync_us},
     {"build_us", &Phases::build_us}}};

/// With `per_transfer`: how long after the start of a run the host saw the last of a transfer's queues finish.
struct TransferTime {
  std::string from;
  std::string to;
  std::string by;
  std::string engine;
  std::uint64_t workers = 0;  // 0: the engine's choice
  Bytes bytes = 0;
  Bytes moved_bytes = 0;  // counted as a case's are
  double mean_us = 0;
  std::vector<double> samples_us = {};  // what that is the mean of, if the plan keeps them; not saved
};

struct TraceSpan {
  std::size_t track = 0;
  std::string name;
  Micros begin{};  // from the start of the run
  Micros end{};
};

enum class Activity : std::uint8_t { submitting, waiting, moving };

constexpr auto keywords(Activity /*tag*/) {
  using enum Activity;
  return std::array{Keyword{submitting, "submitting"}, Keyword{waiting, "waiting"}, Keyword{moving, "moving"}};
}

struct PathStep {
  Activity activity{};
  TraceSpan span;
};

struct Trace {
  std::vector<std::string> tracks;
  std::vector<TraceSpan> spans;
  std::vector<std::pair<std::size_t, std::size_t>> arrows = {};  // from a span that signals to one that waits for it
  std::vector<PathStep> critical_path = {};
};

/// The columns for what was seen beside the times. A case has those that apply to it.
inline constexpr std::array kObservationColumns{"observed",         "clock",        "alone_us",     "transfer_slowdown",
                                                "load_slowdown",    "load_covered", "load_overlap", "gpu_clock_mhz",
                                                "memory_clock_mhz", "throttled",    "power_w",      "energy_j",
                                                "slowest_node",     "page_cache",   "gpu_path",     "flushed"};

inline constexpr std::string_view kNotThrottled = "no";

// Words of a case's `mechanism` or `pages` that a table must warn of, since it may not show those columns.
inline constexpr std::string_view kRuntimeChosen = "runtime-chosen";
inline constexpr std::string_view kAssumed = "assumed ";
inline constexpr std::string_view kAskedFor = "asked for ";

// Notes that a page leaves out where it has said as much itself.
inline constexpr std::string_view kGpuTimed =
    "timed by the GPU, from the start of its work to the end, so launching it and telling the host are left out";

struct CaseResult {
  CaseInfo info;
  bool validated = false;
  std::vector<Round> rounds;  // empty unless the status is ok
  std::optional<double> submit_us;
  std::optional<Phases> phases;
  std::string mechanism;  // what the engines say that they ran
  std::string pages;      // where host pages landed
  std::vector<TransferTime> transfers;
  std::vector<Field> observations;
  Judgement judgement;
  Trace trace;  // not saved
};

/// How a node of a fleet did, beside the others.
struct Standing {
  FleetNode node;
  std::optional<double> score;  // its rate over the median of the others', as a geometric mean over the cases
  std::optional<double> worst;  // the same for `worst_case` alone
  std::string worst_case;
  std::string problem;  // empty unless it is an outlier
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
  std::vector<std::string> remarks;
  bool interrupted = false;  // it ended before its last case
  bool strict = false;       // its findings include what only --strict objects to
};

}  // namespace xferlab
