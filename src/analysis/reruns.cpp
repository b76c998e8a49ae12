#include "analysis/reruns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace xferlab::analysis {
namespace {

bool has_same_samples(const Results& a, const Results& b) {
  const auto same = [](const CaseResult& ours, const CaseResult& theirs) {
    return std::ranges::equal(ours.rounds, theirs.rounds, {}, &Round::samples_us, &Round::samples_us);
  };
  const auto was_timed = [](const CaseResult& one) { return !one.rounds.empty(); };
  return std::ranges::any_of(a.cases, was_timed) && std::ranges::equal(a.cases, b.cases, same);
}

/// Equal for runs that were asked to do the same.
std::string request_of(const Results& results) {
  return fmt::format("{}\n{}", fmt::join(results.overrides, "\n"),
                     results.sources.empty() ? "" : results.sources.front().text);
}

/// A rerun that lacks a case of the others would otherwise only make its row a little less sure.
void find_absences(std::span<const NamedResults> runs, std::vector<Finding>& findings) {
  std::map<std::string, std::map<std::string_view, std::string_view>> expected;  // the test of each id, by request
  for (const auto& [name, run] : runs) {
    if (run.sources.empty()) continue;
    auto& tests = expected[request_of(run)];
    for (const auto& one : run.cases) tests[one.info.id] = one.info.test;
  }
  for (const auto& [name, run] : runs) {
    auto absent = expected[request_of(run)];
    std::set<std::string_view> own_tests;  // --only may have left the others out
    for (const auto& omission : run.skipped) own_tests.insert(omission.test);
    for (const auto& one : run.cases) {
      absent.erase(one.info.id);
      own_tests.insert(one.info.test);
    }
    std::vector<std::string> ids;
    for (const auto& [id, test] : absent) {
      if (own_tests.contains(test)) ids.emplace_back(id);
    }
    if (!ids.empty() && !run.interrupted)
      findings.push_back({name, "it lacks cases that its reruns have: " + first_few(ids, 3), FindingKind::incomplete});
  }
}

}  // namespace

void require_no_copies(std::span<const NamedResults> runs) {
  for (auto run = runs.begin(); run != runs.end(); ++run) {
    for (auto earlier = runs.begin(); run->results.machine.drift != 0 && earlier != run; ++earlier) {
      if (has_same_samples(earlier->results, run->results))
        throw InputError(fmt::format("{} is a copy of {}, which would hide the noise", run->name, earlier->name));
    }
  }
}

void require_reruns(std::span<const NamedResults> runs) {
  const NamedResults& first = runs.front();
  for (const auto& [name, results] : runs) {
    if (origin_of(results.machine) == origin_of(first.results.machine)) continue;
    throw InputError(fmt::format(
        "{} is from {} and {} from {}, so they are not reruns of one machine; to rank machines, use 'report --fleet'",
        first.name, origin_of(first.results.machine), name, origin_of(results.machine)));
  }
  require_no_copies(runs);
}

void find_gaps(std::span<const NamedResults> runs, std::vector<Finding>& findings) {
  for (const auto& [name, run] : runs) {
    if (run.interrupted)
      findings.push_back({name, "this run was interrupted, so what it lacks is not compared", FindingKind::incomplete});
    for (const auto& finding : run.findings) {
      if (finding.kind == FindingKind::incomplete && finding.culprit == kWholeRun)
        findings.push_back({name, finding.reason, FindingKind::incomplete});
    }
  }
  if (runs.size() > 1) find_absences(runs, findings);
}

}  // namespace xferlab::analysis
