#pragma once

// A report for CI and monitoring, before it is written as JUnit XML or for Prometheus. All its text is unescaped.

#include "analysis/outcome.hpp"
#include "reporter/formats.hpp"

namespace xferlab::reporter {

struct Check {
  enum class State : std::uint8_t { passed, failure, error, skipped };

  std::string suite;
  std::string name;
  State state = State::passed;
  std::string message;  // why it did not pass, or else its figure
};

struct Gauge {
  std::string name;
  std::string help;
  std::vector<std::pair<SharedFields, double>> samples = {};  // by their labels
};

struct Scorecard {
  std::string command;
  analysis::Subject subject;
  analysis::Outcome outcome;
  bool simulated = false;
  std::optional<Moment> started;
  std::vector<Finding> findings;
  std::vector<Check> checks;
  std::vector<Gauge> gauges;
};

Scorecard results_scorecard(const Results& results);
Scorecard comparison_scorecard(const analysis::Comparison& comparison);
Scorecard trend_scorecard(const analysis::Trend& trend);

std::string draw_scorecard(const Scorecard& card, Format format);
std::string scorecard_as_junit(const Scorecard& card);
std::string scorecard_as_prometheus(const Scorecard& card);

}  // namespace xferlab::reporter
