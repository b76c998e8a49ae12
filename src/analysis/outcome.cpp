#include "analysis/outcome.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "analysis/answer.hpp"
#include "analysis/culprits.hpp"

namespace xferlab::analysis {
namespace {

constexpr std::size_t kMostNamed = 3;

/// The rows of a comparison, a history or a run with a baseline, as far as an outcome cares.
struct Verdicts {
  std::map<Verdict, std::vector<std::string>> names;
  std::vector<std::string> uncompared;  // ran, and had nothing to be compared with
  std::size_t count = 0;
  bool any_compared = false;

  void add(const CaseInfo& info, Verdict verdict, bool ran, bool compared) {
    const auto link = link_of(info);
    names[verdict].push_back(link && link->from != link->to ? fmt::format("{} ({})", info.id, to_string(*link))
                                                            : info.id);
    if (ran && (verdict == Verdict::unmatched || verdict == Verdict::unsupported)) uncompared.push_back(info.id);
    any_compared = any_compared || compared;
    ++count;
  }

  [[nodiscard]] std::string tally() const {
    std::string line = counted(count, "row");
    for (const auto& [verdict, own] : names) line += fmt::format(", {} {}", own.size(), name_of(verdict));
    return line;
  }

  void object(std::vector<Finding>& findings) const {
    const auto add = [&findings](const std::vector<std::string>& rows, const char* what) {
      if (rows.empty()) return;
      findings.push_back({kStrict,
                          fmt::format("{} {}: {}", counted(rows.size(), "row"), what, first_few(rows, kMostNamed)),
                          FindingKind::unjudged});
    };
    if (const auto found = names.find(Verdict::inconclusive); found != names.end()) add(found->second, "inconclusive");
    add(uncompared, "unmatched");
  }
};

Verdicts verdicts_of(const Results& results) {
  Verdicts verdicts;
  for (const auto& one : results.cases) {
    if (const auto& verdict = one.judgement.verdict)
      verdicts.add(one.info, *verdict, one.info.status == Status::ok, one.judgement.ratio.has_value());
  }
  return verdicts;
}

Verdicts verdicts_of(const Comparison& comparison) {
  Verdicts verdicts;
  for (const ComparedRow* row : worst_first(comparison))
    verdicts.add(row->info(), row->verdict, row->b && row->b->status == Status::ok, row->ratio.has_value());
  return verdicts;
}

Verdicts verdicts_of(const Trend& trend) {
  Verdicts verdicts;
  for (const auto& row : trend.rows)
    verdicts.add(row.info, row.verdict, row.times_us.back().has_value(), row.ratio.has_value());
  return verdicts;
}

/// Gathers an outcome, with the reasons in the order in which they are given.
class Reasons {
 public:
  void add(ExitCode code, std::string text) {
    code_ = graver(code_, code);
    if (!text.empty()) texts_.push_back(std::move(text));
  }

  void add(const std::vector<Finding>& findings) {
    if (findings.empty()) return;
    std::vector<std::string> culprits;
    std::set<std::string_view> seen;
    for (const auto& finding : findings) {
      add(finding.kind == FindingKind::incomplete ? ExitCode::could_not_run : ExitCode::regression, {});
      if (seen.insert(finding.node.empty() ? finding.culprit : finding.node).second)
        culprits.push_back(finding.culprit);
    }
    add(ExitCode::fine, findings.size() == 1
                            ? findings.front().text()
                            : counted(findings.size(), "finding") + ", on " + first_few(culprits, kMostNamed));
  }

  template <class Report>
  static Outcome of_rows(const Report& report, bool interrupted, const Answer& answer = {}) {
    const Verdicts verdicts = verdicts_of(report);
    Reasons reasons;
    reasons.add(ExitCode::fine, answer.text);
    reasons.add(interrupted ? ExitCode::interrupted : ExitCode::fine, verdicts.tally());
    for (const auto& row : report.rows) reasons.add(exit_code_of(row), {});
    if (const auto worse = verdicts.names.find(Verdict::worse); worse != verdicts.names.end())
      reasons.add(ExitCode::regression, "worse: " + first_few(worse->second, answer.names_sizes ? 1 : kMostNamed));
    if (!verdicts.any_compared)
      reasons.add(ExitCode::could_not_run, answer.text.empty() ? "no row could be compared" : "");
    reasons.add(report.findings);
    return reasons.outcome(verdicts);
  }

  [[nodiscard]] Outcome outcome(const Verdicts& verdicts) const {
    return {code_, verdicts.names.contains(Verdict::inconclusive), fmt::format("{}", fmt::join(texts_, "; "))};
  }

 private:
  ExitCode code_ = ExitCode::fine;
  std::vector<std::string> texts_;
};

bool has_early_end(const Results& results) {
  return std::ranges::find(results.findings, kWholeRun, &Finding::culprit) != results.findings.end();
}

bool met_only_its_peers(const CaseResult& result) {
  const auto lapses = [](const Expectation& expectation) {
    return is_share_of_hardware(expectation.metric) && expectation.where_known;
  };
  return result.judgement.met == true && !result.info.ceiling.us &&
         std::ranges::any_of(result.info.traits.expectations, lapses);
}

/// How much of the machine a health check covers.
std::string coverage_text(const Results& results) {
  if (!results.not_judged || !results.fleet.empty()) return {};
  const std::string seen = fmt::format("it saw {} and {}", counted(results.machine.gpus.size(), "GPU"),
                                       counted(results.machine.nics.size(), "NIC"));
  return results.not_judged->empty() ? seen
                                     : seen + ", and did not judge " + counted(results.not_judged->size(), "part");
}

/// Those that ran, and may have lost data all the same.
std::vector<std::string> partly_validated_cases(const Results& results) {
  std::vector<std::string> ids;
  for (const CaseResult& one : results.cases) {
    if (one.validated && one.info.partly_validated) ids.push_back(one.info.id);
  }
  return ids;
}

std::string arrival_text(const Results& results) {
  const std::vector<std::string> partly = partly_validated_cases(results);
  const auto ran = static_cast<std::size_t>(std::ranges::count_if(results.cases, &CaseResult::validated));
  std::string arrived = "the data arrived in " + counted(ran - partly.size(), "case");
  if (partly.empty()) return arrived;
  const std::string doubt = "only part of the data can be validated in " + first_few(partly, kMostNamed);
  return ran == partly.size() ? doubt : doubt + "; " + arrived;
}

std::string passes_text(const Results& results) {
  const auto met =
      std::ranges::count_if(results.cases, [](const CaseResult& one) { return one.judgement.met == true; });
  std::string text = arrival_text(results);
  if (met != 0) text += fmt::format("; expectations are met in {}", met);
  if (const auto unrated = std::ranges::count_if(results.cases, met_only_its_peers); unrated != 0)
    text += fmt::format(", of which {} have no known rate and were held only to their peers", unrated);
  if (results.fleet.size() > 1)
    text += fmt::format("; none of {} is an outlier", counted(results.fleet.size(), "node"));
  const bool compared =
      std::ranges::any_of(results.cases, [](const CaseResult& one) { return one.judgement.verdict.has_value(); });
  return met == 0 && results.fleet.size() < 2 && !compared ? text + "; speed was not judged" : text;
}

}  // namespace

ExitCode graver(ExitCode a, ExitCode b) {
  using enum ExitCode;
  for (const ExitCode code : {interrupted, wrong_data, could_not_run, regression}) {
    if (a == code || b == code) return code;
  }
  return fine;
}

std::vector<const CaseInfo*> failures_among(std::span<const CaseInfo* const> cases) {
  const auto test_of = [](const CaseInfo& info) {
    return std::pair(info.node ? std::string_view(info.node->name) : "", std::string_view(info.test));
  };
  std::set<std::pair<std::string_view, std::string_view>> ran;
  for (const CaseInfo* info : cases) {
    if (info->status == Status::ok) ran.insert(test_of(*info));
  }
  std::vector<const CaseInfo*> failures;
  std::ranges::copy_if(cases, std::back_inserter(failures), [&](const CaseInfo* info) {
    return info->status != Status::ok && (info->status != Status::unsupported || !ran.contains(test_of(*info)));
  });
  return failures;
}

ExitCode exit_code_of(std::span<const CaseInfo* const> cases) {
  if (std::ranges::find(cases, Status::invalid, &CaseInfo::status) != cases.end()) return ExitCode::wrong_data;
  return cases.empty() || !failures_among(cases).empty() ? ExitCode::could_not_run : ExitCode::fine;
}

ExitCode exit_code_of(const ComparedRow& row) {
  const auto is = [](const std::optional<CaseInfo>& info, Status status) { return info && info->status == status; };
  if (is(row.a, Status::invalid) || is(row.b, Status::invalid)) return ExitCode::wrong_data;
  if (row.verdict == Verdict::failed || (is(row.a, Status::ok) && !row.ratio)) return ExitCode::could_not_run;
  return row.verdict == Verdict::worse ? ExitCode::regression : ExitCode::fine;
}

ExitCode exit_code_of(const TrendRow& row) {
  if (row.verdict == Verdict::failed)
    return row.info.status == Status::invalid ? ExitCode::wrong_data : ExitCode::could_not_run;
  if (row.since && !row.ratio) return ExitCode::could_not_run;
  return row.verdict == Verdict::worse ? ExitCode::regression : ExitCode::fine;
}

std::string Outcome::word() const {
  if (code == ExitCode::interrupted) return "interrupted";
  if (code != ExitCode::fine) return "fail";
  return in_doubt ? "inconclusive" : "pass";
}

Outcome outcome_of(const Results& results) {
  const auto infos = infos_of(results.cases);
  std::vector<std::string> wrong;
  std::vector<std::string> not_run;
  for (const CaseInfo* info : failures_among(infos))
    (info->status == Status::invalid ? wrong : not_run).push_back(info->id);
  Reasons reasons;
  // A finding that says why it ended early has its own code.
  if (results.interrupted && !has_early_end(results))
    reasons.add(ExitCode::interrupted, "it ended early, with " + counted(infos.size(), "case"));
  if (!wrong.empty()) reasons.add(ExitCode::wrong_data, "wrong data in " + first_few(wrong, kMostNamed));
  if (!not_run.empty()) reasons.add(ExitCode::could_not_run, "could not run " + first_few(not_run, kMostNamed));
  if (infos.empty() && !results.interrupted) reasons.add(ExitCode::could_not_run, "nothing ran");
  reasons.add(results.findings);
  const Verdicts verdicts = verdicts_of(results);
  if (reasons.outcome(verdicts).code == ExitCode::fine) reasons.add(ExitCode::fine, passes_text(results));
  reasons.add(ExitCode::fine, coverage_text(results));
  if (verdicts.count != 0) reasons.add(ExitCode::fine, "against the baseline, " + verdicts.tally());
  Outcome outcome = reasons.outcome(verdicts);
  outcome.in_doubt = outcome.in_doubt || !partly_validated_cases(results).empty();
  return outcome;
}

Outcome outcome_of(const Comparison& comparison) {
  return Reasons::of_rows(comparison, comparison.interrupted, answer_of(comparison));
}
Outcome outcome_of(const Trend& trend) { return Reasons::of_rows(trend, false); }

std::vector<std::string> not_judged_lines(const Results& results) {
  constexpr std::size_t kMostListed = 32;
  if (!results.not_judged || !results.fleet.empty()) return {};
  std::map<std::string, std::vector<std::string>> parts;
  for (const auto& [part, reason] : *results.not_judged) parts[reason].push_back(part);
  std::vector<std::string> lines;
  lines.reserve(parts.size());
  for (const auto& [reason, names] : parts)
    lines.push_back(fmt::format("{}: not judged, since {}", first_few(names, kMostListed), reason));
  return lines;
}

bool nothing_ran(const Results& results) {
  // A run that was ended also gives a timeout to the cases that it never began.
  const bool was_ended = has_early_end(results);
  return std::ranges::none_of(results.cases, [was_ended](const CaseResult& one) {
    return one.validated || one.info.status == Status::invalid || (one.info.status == Status::timeout && !was_ended);
  });
}

std::string verdict_tally(const Comparison& comparison) { return verdicts_of(comparison).tally(); }

void be_strict(Results& results) {
  if (std::exchange(results.strict, true)) return;
  verdicts_of(results).object(results.findings);
  if (const auto partly = partly_validated_cases(results); !partly.empty()) {
    results.findings.push_back(
        {kStrict, "only part of the data can be validated in " + first_few(partly, kMostNamed), FindingKind::unjudged});
  }
  if (results.fleet.size() == 1)
    results.findings.push_back({kStrict, "a fleet of one node is not ranked", FindingKind::unjudged});
  for (const auto& one : results.fleet) {
    if (results.fleet.size() > 1 && !one.score && one.problem.empty())
      results.findings.push_back({kStrict, one.node.label() + " is not ranked", FindingKind::unjudged});
  }
}

void be_strict(Comparison& comparison) {
  verdicts_of(comparison).object(comparison.findings);
  for (const FleetNode& node : comparison.only_in_b)
    comparison.findings.push_back({kStrict, "only B has " + node.label(), FindingKind::unjudged});
}

void be_strict(Trend& trend) { verdicts_of(trend).object(trend.findings); }

}  // namespace xferlab::analysis
