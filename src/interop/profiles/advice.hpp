#pragma once

#include <map>

#include "interop/profiles/copy_groups.hpp"
#include "interop/profiles/remedies.hpp"
#include "machine/machine.hpp"
#include "measure/runner.hpp"
#include "model/description.hpp"

namespace xferlab::interop {

using traces::Remedy;

/// A group's time with one remedy.
struct RemedyTime {
  std::optional<double> us;  // none if it would change nothing, or could not run
  double margin_us = 0;      // half the width of its 95% interval
  std::string obstacle;      // why it could not run
};

struct GroupAdvice {
  CopyGroup group;
  std::map<Remedy, RemedyTime> times;
  Remedy best = Remedy::as_it_is;  // the simplest of those that no other clearly beats
  double saving_us = 0;            // of copy time on this machine
};

struct Advice {
  MachineRecord machine;
  std::vector<GroupAdvice> groups;  // the largest saving first
  std::vector<CaseInfo> cases;      // that decide the exit code: all but the remedies that this machine lacks
  std::vector<std::string> remarks;
  bool interrupted = false;
};

/// The share of a group's time that a remedy must save, beyond the noise, to be advised over a simpler one.
inline constexpr double kRemedyMargin = 0.05;

/// Times each group of the copies of a description's first test, which is a profile's, with each remedy. Throws
/// InputError for settings that would choose for it.
Advice advise(const Description& description, machine::Machine& machine, const StopFlag& stop,
              const measure::ProgressObserver& observer, const measure::ResultObserver& on_result);

}  // namespace xferlab::interop
