#pragma once

#include "analysis/change.hpp"
#include "analysis/environments.hpp"
#include "analysis/subject.hpp"

namespace xferlab::analysis {

struct TrendRun {
  std::string name;
  std::optional<Moment> started;
  std::string host = {};  // if each host has its own history
};

/// How a case stands now, against how it was.
struct TrendRow : Change {
  CaseInfo info;                                // from the latest run that has it
  std::vector<std::optional<double>> times_us;  // by run, from `first_run`
  std::size_t first_run = 0;                    // of its host
  std::optional<std::size_t> since;             // the first run that shows the change, or the failure
  std::string changed;                          // what changed in the environment then
};

struct Trend {
  MachineRecord machine;  // of the latest run, or with a node for each host
  double threshold = kDefaultThreshold;
  std::vector<TrendRun> runs;  // in order; of several hosts, host by host, and the latest run is still last
  std::vector<TrendRow> rows;
  std::vector<Finding> findings;  // what fails it, beside its rows
  std::vector<std::string> remarks;
  Subject subject;
};

/// `runs` are at least two, in the order of their names. Those with no time count as older than any that has one.
/// Hosts that were measured side by side each have their own history, and their rows are labelled as a fleet's are.
Trend find_trend(std::vector<NamedResults> runs, double threshold);

}  // namespace xferlab::analysis
