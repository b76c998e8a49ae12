#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "model/settings.hpp"

namespace xferlab {

inline constexpr std::uint64_t kFormatVersion = 1;

enum class Status : std::uint8_t { ok, unsupported, invalid, timeout, error };

constexpr auto keywords(Status /*tag*/) {
  using enum Status;
  return std::array{Keyword{ok, "ok"}, Keyword{unsupported, "unsupported"}, Keyword{invalid, "invalid"},
                    Keyword{timeout, "timeout"}, Keyword{error, "error"}};
}

/// What a case measures, and whether it could.
struct CaseInfo {
  std::string id;
  std::string test;
  std::string variant;
  std::string baseline;  // id of the case that its speed-up is relative to; empty if it has no rival
  std::string from;
  std::string to;
  std::optional<std::uint64_t> ranks;
  Bytes size_bytes = 0;
  Bytes moved_bytes = 0;
  std::string executor;
  std::string engine;
  bool prelaunch = false;
  bool multi_signal = false;
  std::vector<Field> settings;     // all but those above, and the names bound by `each`
  std::vector<std::string> swept;  // the settings that its test varies
  std::vector<std::string> notes;
  Status status = Status::ok;
  std::string reason;
};

struct PlannedCase {
  CaseInfo info;
  Settings settings;
  Plan plan;  // has no queues unless the status is ok
};

/// Something left out on purpose: a test whose requirements are not met, or sizes that do not fit.
struct Omission {
  std::string test;
  std::string reason;
};

struct PlannedRun {
  std::vector<PlannedCase> cases;
  std::vector<Omission> skipped;
};

struct Round {
  std::vector<double> samples_us;
};

struct CaseResult {
  CaseInfo info;
  bool validated = false;
  std::vector<Round> rounds;  // empty unless the status is ok
  std::optional<double> submit_us;
  std::string mechanism;  // what the engines say that they ran
  std::string pages;      // where host pages landed
};

struct MachineRecord {
  std::string name;
  bool simulated = false;
  std::vector<std::vector<Field>> gpus;
  std::vector<std::vector<Field>> hosts;
  std::vector<Field> environment;
};

struct Results {
  std::string program_version;
  MachineRecord machine;
  std::vector<SourceText> sources;
  std::vector<std::string> overrides;
  std::vector<CaseResult> cases;
  std::vector<Omission> skipped;
  bool interrupted = false;
};

}  // namespace xferlab
